"""The options that each library may be given: those that only shape its trees or its speed.

Any other would be ignored, or would make the loss curves and the kept model disagree: another
objective, metric, start or stopping rule, or a mode whose model cannot be cut back to its best
step (dart and Langevin boosting rewrite earlier trees; CatBoost cuts only symmetric ones).
"""

from collections.abc import Iterable

from gradlab.errors import suggestion

_HONOURED = {
    "lightgbm": """
        num_leaves min_data_in_leaf min_sum_hessian_in_leaf min_gain_to_split max_delta_step
        lambda_l1 lambda_l2 path_smooth linear_tree linear_lambda extra_trees extra_seed
        boosting data_sample_strategy bagging_fraction bagging_freq bagging_seed top_rate other_rate
        feature_fraction feature_fraction_bynode feature_fraction_seed feature_contri
        cat_l2 cat_smooth max_cat_threshold max_cat_to_onehot min_data_per_group
        monotone_constraints monotone_constraints_method monotone_penalty interaction_constraints
        cegb_tradeoff cegb_penalty_split cegb_penalty_feature_lazy cegb_penalty_feature_coupled
        max_bin max_bin_by_feature min_data_in_bin bin_construct_sample_cnt data_random_seed
        use_missing zero_as_missing feature_pre_filter enable_bundle is_enable_sparse
        use_quantized_grad num_grad_quant_bins quant_train_renew_leaf stochastic_rounding
        forcedsplits_filename forcedbins_filename force_col_wise force_row_wise histogram_pool_size
        deterministic num_threads verbosity device_type gpu_platform_id gpu_device_id gpu_use_dp
    """,
    "xgboost": """
        min_child_weight gamma min_split_loss max_delta_step max_leaves grow_policy tree_method
        lambda reg_lambda alpha reg_alpha subsample sampling_method num_parallel_tree
        colsample_bytree colsample_bylevel colsample_bynode max_cat_threshold max_cat_to_onehot
        monotone_constraints interaction_constraints max_bin nthread n_jobs verbosity device
    """,
    "catboost": """
        l2_leaf_reg reg_lambda model_size_reg random_strength rsm colsample_bylevel score_function
        boosting_type has_time bootstrap_type subsample bagging_temperature mvs_reg
        leaf_estimation_method leaf_estimation_iterations leaf_estimation_backtracking
        sampling_frequency border_count max_bin feature_border_type per_float_feature_quantization
        nan_mode one_hot_max_size max_ctr_complexity simple_ctr combinations_ctr per_feature_ctr
        ctr_target_border_count ctr_leaf_count_limit store_all_simple_ctr counter_calc_method
        fold_permutation_block fold_len_multiplier approx_on_full_history ignored_features
        monotone_constraints feature_weights penalties_coefficient first_feature_use_penalties
        per_object_feature_penalties thread_count used_ram_limit logging_level random_score_type
    """,
    "sklearn": """
        max_leaf_nodes min_samples_leaf l2_regularization max_features max_bins monotonic_cst
        interaction_cst verbose
    """,
    "Ridge": "solver tol max_iter positive fit_intercept",
}


def check_options(library: str, names: Iterable[str]) -> None:
    honoured = _HONOURED[library].split()
    for name in names:
        if name not in honoured:
            raise ValueError(
                f"'{name}' cannot be set through options: {library} has no such option, or it "
                f"would override the model's own settings, loss or stopping. "
                f"{suggestion(name, honoured)}"
            )
