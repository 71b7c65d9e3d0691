# With `--init default`, continues the shipped student for a few minutes, on its final reward.
extends: default

task:
  # A shorter form of the last mixture of `default`. The stairs and pushes prevent forgetting.
  terrain:
    - terrain: flat
      share: 20
      episode:
        command_max: [1.0, 0.6, 1.2]
        command_limit_share: 0.5
        stop_share: 0.05
        push_m_s: [0.0, 0.2]
    - {terrain: flat, share: 20, episode: {pose_share: 0.1, push_m_s: [0.0, 0.3]}}
    - terrain: flat
      share: 8
      episode:
        command_min: [0.0, -0.2, -0.5]
        command_max: [1.2, 0.2, 0.5]
        friction: [0.2, 1.0]
        actuator_delay_s: [0.0, 0.045]
        push_m_s: [0.0, 0.3]
    - terrain: flat
      share: 12
      episode:
        command_min: [-0.5, -0.3, -0.5]
        command_max: [1.2, 0.3, 0.5]
        stop_share: 0.35
        push_m_s: [1.0, 2.3]
        push_bearing_rad: [0.6, 2.5]
        push_interval_s: [1.5, 2.5]
    - {terrain: "rough:0.06", share: 15, episode: {command_limit_share: 0.5, push_m_s: [0.0, 0.6]}}
    - terrain: flight:0.175:0.3:6
      share: 13
      episode: &stairs
        traverse: true
        seconds: 10.0
        command_min: [0.3, -0.1, -0.3]
        command_max: [1.0, 0.1, 0.3]
        stop_share: 0.2
        friction: [0.55, 1.3]
        push_m_s: [0.0, 0.3]
    - terrain: flight:0.135:0.3:6
      share: 12
      episode:
        <<: *stairs
        command_min: [-0.8, -0.7, -0.1]
        command_max: [0.0, 0.7, 0.1]
        command_zero_share: [0.4, 0.4, 0.8]

teacher: {updates: 1}  # only its critic is used
student: {symmetric: false}  # one robot's load is not symmetric
cloning: null
guided:
  robots: 512
  warm_up_updates: 35  # the critic has not seen this reward, and its steps are clipped
  joint_updates: 135
  coarse_updates: 30
  action_std: 0.4
  guidance_weight: {start: 0.0, end: 0.0, updates: 1}
  policy_weight: {start: 1.0, end: 1.0, updates: 1}
  ppo: {actor_rate: 1.0e-4, target_kl: 0.01}
  reward_steps:
    - from_update: 0
      changes:
        tracking: 4.5
        tracking_width_m2_s2: 0.12
        yaw_tracking: 3.5
        yaw_width_rad2_s2: 0.15
        survival: 5.0
        tilt: -9.0
        level_tilt: -150.0
        level_tilt_limit: 0.015
        action_size: -3.0e-3
        level_action_size: -0.028
        head_clearance: -150.0
        transport: -1.7
        touchdown: -5.0
        swing_clearance: -3.0
        body_height: -500.0
evaluation: {robots: 32}
