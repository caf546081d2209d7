// While planners are at work on a backup, nothing in it takes effect.
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "controllers/runtime/controller.h"
#include "controllers/runtime/core_kinds.h"
#include "tests/tools/drill/rehearse/scene.h"
#include "tools/drill/rehearse/rehearse.h"
#include "tools/drill/replay/replay.h"

namespace keelson::test {
namespace {

// An embedder's controller. It is surveyed last, once every other has made its plans.
class Lookout final : public controllers::Controller<controllers::ConfigMap> {
 public:
  explicit Lookout(std::function<void()> look) : Controller("lookout"), look_(std::move(look)) {}
  void plan(const Subject& map, const controllers::Nothing&, Plan& plan) const override {
    plan.act("Look at " + map.metadata.name, {});
  }
  Result<std::vector<controllers::Tagged<controllers::Nothing>>> survey(
      controllers::Context&) override {
    look_();
    return {};
  }

 private:
  std::function<void()> look_;
};

class Inert : public Recorded {
 protected:
  // Leaves a backup and an archive with a Service, and a set whose hook is due beside a replica
  // that runs.
  void SetUp() override {
    put({"keelson.dev", "v1", "services"}, "Service", "web",
        {{"spec",
          {{"selector", {{"app", "web"}}},
           {"address", "127.0.0.1"},
           {"ports", {{{"name", "http"}, {"port", port}}}}}}});
    put(sets, "ProcessSet", "db",
        {{"spec",
          {{"replicas", 1},
           {"template", {{"command", {"sleep", "600"}}}},
           {"bootstrap", {{"command", {"sh", "-c", "touch $0; exec sleep 600", hooked}}}}}}});
    ASSERT_TRUE(eventually([&] { return exists(hooked) && is_listening(); }));
    await_archived(put_mode("app", "last"));
    run_ok(plane.keelson({"backup", backup}));
    plane.stop();
    remove(hooked);
  }

  void TearDown() override {
    plane.start();
    EXPECT_TRUE(plane.client()->remove({sets, "default", "db"}));
  }

  [[nodiscard]] bool is_listening() const {
    const int fd = ::socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{
        AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    const bool connected =
        ::connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    ::close(fd);
    return connected;
  }

  const resource::Type sets{"keelson.dev", "v1", "processsets"};
  const int port = free_port();
  const Path hooked = scratch / "hooked";
  ScratchDir work;
};

std::string told_plans(const std::vector<controllers::PlannedStep>& steps) {
  std::string text;
  for (const auto& step : steps)
    text += fmt::format("{}: {}\n", step.object.name, step.description);
  return text;
}

TEST_F(Inert, a_rehearsal_runs_no_hook_and_opens_no_port) {
  std::optional<bool> was_listening;
  const auto lookout = std::make_shared<Lookout>([&] { was_listening = is_listening(); });
  const auto rehearsal = must(drill::rehearse(
      {{backup}, work.path(), {.data_dir = plane.data_dir(), .controllers = {lookout}}}));
  EXPECT_EQ(was_listening, false);
  EXPECT_FALSE(exists(hooked));
  const std::string plans = told_plans(rehearsal.plan.steps);
  EXPECT_THAT(plans, testing::ContainsRegex("db: [^\n]*db-0"));
  EXPECT_THAT(plans, testing::ContainsRegex(fmt::format("web: [^\n]*{}", port)));
  EXPECT_THAT(plans, testing::HasSubstr("Look at app"));
}

TEST_F(Inert, a_replay_runs_no_hook_and_opens_no_port) {
  std::string plans;
  must(drill::replay({.archive = archive,
                      .scratch = work.path(),
                      .on_revision = [&](const drill::ReplayedRevision& replayed) {
                        plans += told_plans(replayed.steps);
                        EXPECT_FALSE(is_listening());
                        return true;
                      }}));
  EXPECT_FALSE(exists(hooked));
  EXPECT_THAT(plans, testing::ContainsRegex("db: [^\n]*db-0"));
  EXPECT_THAT(plans, testing::ContainsRegex(fmt::format("web: [^\n]*{}", port)));
}

}  // namespace
}  // namespace keelson::test
