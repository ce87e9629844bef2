"""The closed set of messages between the coordinator and the banks. A task is data, never code."""
