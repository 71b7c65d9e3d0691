# The recurrent student from random weights, by PPO alone (section 2.3.3).
extends: paper
cloning: null
guided:
  warm_up_updates: 0
  joint_updates: 1500
  action_std: 1.0
  guidance_weight: {start: 0.0, end: 0.0}
  policy_weight: {start: 1.0, end: 1.0}
  ppo: {actor_rate: 3.0e-4, critic_rate: 3.0e-4, target_kl: 0.01, entropy_weight: 0.01}
