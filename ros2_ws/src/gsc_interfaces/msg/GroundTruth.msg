# The simulator's own state, for analysis. The controller never reads it.
# Legs are ordered FL FR RL RR.

builtin_interfaces/Time stamp
uint32 robot_tick  # ms
geometry_msgs/Pose pose  # of base_link in the simulator's world
geometry_msgs/Twist twist  # in base_link
float64[4] foot_load  # vertical, N
bool fallen
