"""The settings, the algorithms and the ranks. `learning` has their parts; `running` drives them."""
