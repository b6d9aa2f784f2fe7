"""The embodiment scaling law: error on unseen bodies against the number trained on."""
