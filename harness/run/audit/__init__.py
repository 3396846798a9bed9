"""Testing the nodes of a user's model, each as it is configured there."""
