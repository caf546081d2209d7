#include "tests/controllers/support/own_writes.h"

#include <atomic>

#include "tests/controllers/support/lagging_client.h"
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {

void expect_passes_to_see_their_own_writes(resource::Client& client) {
  const TypedClient<Widget> widgets(client);
  test::must(widgets.create(Resource<Widget>("w")));
  LaggingClient lagging(&client);
  lagging.set(type_of<Widget>(), LaggingClient::Flow::held);
  std::atomic<int> actions = 0;
  const auto runtime = test::must(
      Runtime::create({scripted({.plan = [&](const Resource<Widget>& widget, WidgetPlan& plan) {
        if (widget.status.phase == "Ready") return;
        plan.status.phase = "Busy";
        plan.save_status("Become busy");
        plan.act("Act", doing([&] { ++actions; }));
        plan.status.phase = "Ready";
      }})}));
  test::must(runtime->start(lagging));
  const auto is_at_rest = [&] {
    const ControllerStats stats = stats_of(*runtime);
    return stats.passes >= 2 && stats.queued + stats.running == 0;
  };
  ASSERT_TRUE(test::eventually(is_at_rest));

  // The late events, Busy among them, must not take the cache back.
  lagging.set(type_of<Widget>(), LaggingClient::Flow::open);
  test::must(runtime->preview({}));
  ASSERT_TRUE(test::eventually(is_at_rest));
  EXPECT_EQ(actions, 1);
  EXPECT_EQ(stats_of(*runtime).passes, 2U);
  EXPECT_EQ(test::must(widgets.get("w"))->status.phase, "Ready");
}

}  // namespace keelson::controllers
