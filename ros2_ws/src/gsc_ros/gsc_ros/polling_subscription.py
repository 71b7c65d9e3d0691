"""Take messages directly from subscriptions, which is several times faster than an executor."""

from collections.abc import Iterator
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription

from gsc_ros.qos import NEWEST_ONLY_QOS


def take_message(subscription: Subscription) -> Any:
    """Return the oldest queued message, or None if the queue is empty."""
    message_and_info = subscription.handle.take_message(subscription.msg_type, subscription.raw)
    return message_and_info and message_and_info[0]


def take_all_messages(subscription: Subscription) -> Iterator[Any]:
    while (message := take_message(subscription)) is not None:
        yield message


class _DisabledCallbackGroup(CallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class PollingSubscription:
    """A polled subscription whose old messages the middleware drops without running Python."""

    def __init__(
        self,
        node: Node,
        message_type: Any,
        topic: str,
        qos: QoSProfile | int = NEWEST_ONLY_QOS,
        *,
        raw: bool = False,
    ) -> None:
        """With `raw`, each message is its serialised bytes."""
        self.message_type = message_type
        self._node = node
        self._callback_group = _DisabledCallbackGroup()
        self._subscription = node.create_subscription(
            message_type, topic, lambda _: None, qos, callback_group=self._callback_group, raw=raw
        )
        self.topic: str = self._subscription.topic_name
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def take(self) -> Any:
        """Return the unread message, or None."""
        return take_message(self._subscription)

    def wait(self, timeout_s: float) -> Any:
        """Return the unread message, or None if none arrives within `timeout_s`."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscription.handle)
        self._wait_set.wait(int(1e9 * timeout_s))
        return self.take()

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
