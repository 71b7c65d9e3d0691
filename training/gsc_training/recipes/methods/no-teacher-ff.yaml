# A feed-forward student from random weights. The paper gives no sizes, so it has the teacher's.
extends: methods/no-teacher-gru
student: {encoder: 512, memory: 0, head: [256, 128]}
guided:
  ppo: {actor_rate: 1.0e-3, critic_rate: 1.0e-3, epochs: 5, minibatches: 4, max_gradient_norm: 1.0}
