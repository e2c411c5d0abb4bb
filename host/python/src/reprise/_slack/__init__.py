"""slack_sdk's two web clients, with the policy in place of their retry handlers."""
