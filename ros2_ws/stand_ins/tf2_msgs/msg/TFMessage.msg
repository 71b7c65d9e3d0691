# The name and field match the real message, so the type hash does too.
geometry_msgs/TransformStamped[] transforms
