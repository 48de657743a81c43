# gradlab ui port=5001
defaults: [_self_, hydra: quiet]

port: 5000  # on 127.0.0.1
