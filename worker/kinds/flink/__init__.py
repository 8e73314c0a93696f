"""What Flink and its operator make of a FlinkDeployment."""
