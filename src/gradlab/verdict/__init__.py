"""Which setting is really better: ranking trials with uncertainty, from plain values."""
