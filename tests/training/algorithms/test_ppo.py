"""Test the networks, rollout collection and PPO."""

import copy
from dataclasses import replace

import pytest
import torch

from gsc_benchmarks.rsl_rl_reference import RslRlReference
from gsc_training.algorithms.ppo import CRITIC_ONLY, Objective, Ppo, estimate_advantages
from gsc_training.algorithms.ppo_stages import GuidedStage
from gsc_training.algorithms.rollout import RolloutCollector
from gsc_training.config.recipe_loader import load_recipe
from gsc_training.models.networks import ActorCritic, Mlp, Student, Teacher
from gsc_training.task.locomotion_env import LocomotionEnv
from gsc_training.task.settings import EpisodeSettings, TaskSettings

PAPER, SMOKE = load_recipe("paper"), load_recipe("smoke")


def make_agent(actor, learn_std=True):
    return ActorCritic(actor, [32, 16], 0.5, learn_std=learn_std)


def make_collector(agent, num_envs=8):
    """Create a collector whose episodes are shorter than a rollout and end at different steps."""
    torch.manual_seed(0)
    settings = TaskSettings("flat", EpisodeSettings(seconds=0.07))
    env = LocomotionEnv(settings, PAPER.controller, PAPER.observation, num_envs=num_envs, seed=0)
    env.stagger_episodes()
    return RolloutCollector(env, agent.actor)


def collect_noisy_rollout(agent, step_count=24):
    return make_collector(agent).collect_rollout(step_count, agent.log_std.detach().exp())


def flatten_parameters(module):
    return torch.nn.utils.parameters_to_vector(module.parameters()).detach()


@pytest.fixture(autouse=True)
def torch_seed():
    torch.manual_seed(0)


def test_paper_student_has_175372_parameters():
    student = Student(PAPER.student.encoder, PAPER.student.memory, PAPER.student.head)
    assert len(flatten_parameters(student)) == 175_372


def test_mlp_matches_torch_elu_in_value_and_gradient():
    mlp, inputs = Mlp([5, 16, 3]), 3 * torch.randn(4, 50, 5)
    first_layer, last_layer = copy.deepcopy(mlp.layers)
    reference = torch.nn.Sequential(first_layer, torch.nn.ELU(), last_layer)
    torch.testing.assert_close(mlp(inputs), reference(inputs))
    for network in (mlp, reference):
        network(inputs).square().mean().backward()
    torch.testing.assert_close(mlp.layers[0].weight.grad, first_layer.weight.grad)


def test_episode_start_resets_only_that_envs_hidden_state():
    student, inputs = Student(16, 16, [16]), torch.randn(10, 2, 68)
    no_starts, episode_starts = torch.zeros(2, 10, 2, dtype=torch.bool)
    episode_starts[4, 0] = True
    with_reset, _ = student(inputs, episode_starts, torch.zeros(2, 16))
    without_reset, _ = student(inputs, no_starts, torch.zeros(2, 16))
    from_zero_state, _ = student(inputs[4:], no_starts[4:], torch.zeros(2, 16))
    torch.testing.assert_close(with_reset[4:, 0], from_zero_state[:, 0])
    torch.testing.assert_close(with_reset[:, 1], without_reset[:, 1])
    assert not torch.allclose(with_reset[4, 0], without_reset[4, 0], atol=1e-4)


def test_recurrent_rollout_replay_reproduces_action_means():
    agent = make_agent(Student(16, 16, [16]))
    collector = make_collector(agent)
    collector.collect_rollout(5)
    rollout = collector.collect_rollout(24, agent.log_std.detach().exp())
    assert rollout.episode_starts[:-1].sum(0).min() >= 3
    assert rollout.hidden_state.any()
    action_means, _ = agent.actor(
        rollout.observations, rollout.episode_starts[:-1], rollout.hidden_state
    )
    torch.testing.assert_close(action_means, rollout.action_means)
    frozen_settings = replace(PAPER.guided.ppo, minibatches=4, actor_rate=1e-30)
    assert Ppo(agent, frozen_settings).update(rollout, Objective())["kl"] == pytest.approx(
        0, abs=1e-6
    )


def test_advantages_match_closed_form_values():
    rollout = replace(
        collect_noisy_rollout(make_agent(Teacher([8])), 1),
        rewards=torch.tensor([[1.0] * 3, [2.0] * 3]),
        # After the first step, one episode continues, one terminates and one times out.
        episode_starts=torch.tensor([[1, 1, 1], [0, 1, 1], [0, 0, 0]]).bool(),
        timeouts=torch.tensor([[0, 0, 1], [0, 0, 0]]).bool(),
    )
    values = torch.tensor([[4.0] * 3, [6.0] * 3, [10.0] * 3])
    settings = replace(PAPER.teacher.ppo, discount=0.5, gae_lambda=0.5)
    last_advantage = 2 + 5 - 6
    expected = [[1 + 3 - 4 + 0.25 * last_advantage, 1 - 4, 1 + 2 - 4], [last_advantage] * 3]
    assert estimate_advantages(rollout, values, settings).tolist() == expected


@pytest.mark.parametrize(
    ("learn_std", "learning_rate"), [(False, 1e-3), (True, 1e-4), (True, 1e-2)]
)
def test_ppo_update_matches_rsl_rl(learn_std, learning_rate):
    agent = make_agent(Teacher([32, 16]), learn_std)
    settings = replace(PAPER.teacher.ppo, actor_rate=learning_rate, critic_rate=learning_rate)
    rollout, initial_parameters = collect_noisy_rollout(agent), flatten_parameters(agent)
    reference = RslRlReference(agent, settings, rollout)
    reference.load_rollout()
    # Both shuffle once, from the same seed. The first minibatch's KL divergence is only rounding
    # error, which would select the learning rate, so a bias offset makes it significant.
    with torch.no_grad():
        agent.actor.mlp.layers[-1].bias += 1e-3
        reference.ppo.actor.mlp[-1].bias += 1e-3
    torch.manual_seed(1)
    reference.update_policy()
    torch.manual_seed(1)
    metrics = Ppo(agent, settings).update(rollout, Objective())

    assert metrics["actor_rate"] == pytest.approx(reference.ppo.learning_rate)
    assert (flatten_parameters(agent) - initial_parameters).abs().max() > 5e-3
    for actual, expected in (
        (agent.actor, reference.ppo.actor.mlp),
        (agent.critic, reference.ppo.critic.mlp),
    ):
        torch.testing.assert_close(
            flatten_parameters(actual), flatten_parameters(expected), atol=1e-4, rtol=0
        )
    torch.testing.assert_close(agent.log_std, reference.ppo.actor.distribution.log_std_param)


def test_bfloat16_update_direction_matches_float32():
    agent = make_agent(Teacher([32, 16]))
    rollout, parameter_deltas = collect_noisy_rollout(agent), []
    for precision in ("float32", "bfloat16"):
        learner = copy.deepcopy(agent)
        settings = replace(PAPER.teacher.ppo, precision=precision, target_kl=None)
        torch.manual_seed(1)
        Ppo(learner, settings).update(rollout, Objective())
        parameter_deltas.append(flatten_parameters(learner) - flatten_parameters(agent))
    assert 0.9 < torch.cosine_similarity(*parameter_deltas, dim=0) < 1


@pytest.mark.parametrize("by_terrain", [False, True])
def test_normalize_by_terrain_equalizes_advantage_scales(by_terrain):
    agent = make_agent(Teacher([8]))
    rollout = collect_noisy_rollout(agent)
    rollout.num_envs_by_terrain = [3, 5]
    rollout.rewards[:, 3:] = 100 * torch.randn(24, 5)
    ppo = Ppo(agent, replace(PAPER.teacher.ppo, normalize_by_terrain=by_terrain))
    easy_advantages, hard_advantages = ppo._build_samples(rollout, Objective())["advantages"].split(
        [3, 5], 1
    )
    assert hard_advantages.std() > 0.99
    assert easy_advantages.std() == pytest.approx(1.0 * by_terrain, abs=0.01)


def test_losses_stay_finite_for_large_actions():
    agent = make_agent(Teacher([8]))
    with torch.no_grad():
        agent.actor.mlp.layers[-1].weight *= 1e4
    metrics = Ppo(agent, PAPER.teacher.ppo).update(collect_noisy_rollout(agent), Objective())
    assert torch.tensor(list(metrics.values())).isfinite().all()
    assert flatten_parameters(agent).isfinite().all()


def test_warm_up_updates_only_critic_and_guidance_loss_converges():
    agent = make_agent(Student(16, 16, [16]))
    rollout, initial_actor, initial_critic = (
        collect_noisy_rollout(agent),
        flatten_parameters(agent.actor),
        flatten_parameters(agent.critic),
    )
    ppo = Ppo(agent, replace(PAPER.guided.ppo, actor_rate=1e-2))
    ppo.update(rollout, CRITIC_ONLY)
    assert torch.equal(flatten_parameters(agent.actor), initial_actor)
    assert not torch.equal(flatten_parameters(agent.critic), initial_critic)

    guidance_objective = Objective(0.0, 0.5, torch.ones_like(rollout.action_means))
    errors = [ppo.update(rollout, guidance_objective)["guidance"] for _ in range(30)]
    assert errors[0] == pytest.approx((rollout.action_means - 1).square().mean().item())
    assert errors[-1] < 0.1 * errors[0]


def test_guided_objective_follows_paper_schedules_and_clips_teacher_actions():
    teacher = Teacher([8])
    with torch.no_grad():
        teacher.mlp.layers[-1].bias += 50
    recipe = replace(SMOKE, guided=replace(PAPER.guided, robots=2))
    stage = GuidedStage(recipe, Student(8, 8, [8]), teacher)
    rollout, objectives = collect_noisy_rollout(stage.agent, 2), {}
    for stage.completed_steps in (49, 50, 299):
        objectives[stage.completed_steps] = stage.build_objective(rollout)
    assert stage.total_steps == 300
    assert objectives[49] == CRITIC_ONLY
    assert objectives[50].guidance_weight == 0.5
    assert objectives[50].policy_weight == 0
    final_objective = objectives[299]
    assert final_objective.guidance_weight == pytest.approx(0.38795)
    assert final_objective.policy_weight == pytest.approx(0.0249)
    assert torch.all(final_objective.teacher_actions == 4)


def test_teacher_runs_only_while_guidance_weight_is_positive():
    schedule = replace(PAPER.guided.guidance_weight, end=0.0, updates=10)
    guided = replace(PAPER.guided, robots=2, warm_up_updates=0, guidance_weight=schedule)
    stage = GuidedStage(replace(SMOKE, guided=guided), Student(8, 8, [8]), Teacher([8]))
    rollout = collect_noisy_rollout(stage.agent, 2)
    stage.completed_steps = 9
    assert stage.build_objective(rollout).teacher_actions is not None
    stage.completed_steps = 10
    assert stage.build_objective(rollout).teacher_actions is None
