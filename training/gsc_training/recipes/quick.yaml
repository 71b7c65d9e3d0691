# Trains a student that walks and steers, from scratch, in about two minutes on two cores.
# It has smaller networks than `default`, and omits the stairs, which take much longer to learn.
extends: quick-student

task:
  terrain:
    - {terrain: flat, share: 20, episode: {command_limit_share: 0.3, pose_share: 0.2}}
    - terrain: flat
      share: 15
      episode:
        command_min: [-0.5, -0.3, -0.5]
        command_max: [1.2, 0.3, 0.5]
        stop_share: 0.5
        push_m_s: [0.5, 1.8]
        push_interval_s: [2.0, 4.0]
    - {terrain: "rough:0.06", share: 45, episode: {push_m_s: [0.0, 0.6]}}
    - terrain: flight:0.1:0.28:4
      share: 20
      episode:
        traverse: true
        command_min: [0.3, -0.1, -0.3]
        command_max: [1.0, 0.1, 0.3]
        friction: [0.55, 1.3]
        push_m_s: [0.0, 0.3]
  episode: {command_max: [1.5, 0.6, 1.2]}
  # With no stairs to stall on, tracking can have a high weight from the start.
  reward:
    tracking: 6.0
    tracking_width_m2_s2: 0.15
    yaw_tracking: 3.0
    yaw_width_rad2_s2: 0.3
    progress: 2.0
    survival: 2.0

teacher:
  updates: 130
  actor: [128, 96]
  critic: [128, 96]
  action_std: 0.6
  cool_down_share: 0.3
  ppo: {target_kl: 0.04, gae_lambda: 0.8}

student: {encoder: 128, memory: 48, head: [96, 64]}

cloning: {steps: 200}

guided:
  joint_updates: 80
  coarse_updates: 76
  critic: [128, 96]
  action_std: 0.5
  guidance_weight: {start: 1.0, end: 0.1, updates: 60}
  ppo: {gae_lambda: 0.8}
