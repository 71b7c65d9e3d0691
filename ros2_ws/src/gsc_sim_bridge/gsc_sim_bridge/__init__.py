"""The virtual Go2 as a ROS 2 node."""
