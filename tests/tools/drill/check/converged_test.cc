#include "tools/drill/check/converged.h"

#include <absl/cleanup/cleanup.h>
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/plane/plane.h"

namespace keelson::drill {
namespace {

class Converged : public testing::Test {
 protected:
  // Returns the pid of its program.
  int start_sleeper() {
    plane.apply(R"({"apiVersion": "keelson.dev/v1", "kind": "Process",
                    "metadata": {"name": "sleeper"}, "spec": {"command": ["sleep", "600"]}})");
    int pid = 0;
    EXPECT_TRUE(test::eventually([&] {
      const auto found =
          plane.client()->get({{"keelson.dev", "v1", "processes"}, "default", "sleeper"});
      pid = found ? found->value("/status/pid"_json_pointer, 0) : 0;
      return pid != 0;
    }));
    return pid;
  }

  Verdict look(const std::vector<shim::Identity>& processes) {
    return check_converged(*plane.client(),
                           {{"server", plane.data_dir(), plane.child().pid(), processes}});
  }

  test::Plane plane;
};

// The server loses the record of a run, and is restored to before its Process: nothing stops it.
TEST_F(Converged, a_leaked_process_is_named) {
  const Path backup = plane.scratch() / "empty.db";
  test::run_ok(plane.keelson({"backup", backup}));
  const shim::Identity program = shim::identify(start_sleeper()).value();
  const absl::Cleanup end_program = [&] {
    shim::send_signal(program, SIGKILL);
    EXPECT_TRUE(test::eventually([&] { return !shim::is_alive(program); }));
  };
  EXPECT_TRUE(test::eventually([&] { return look({program}).passed; })) << look({program}).summary;

  plane.stop();
  std::filesystem::rename(plane.data_dir() / "processes", plane.scratch() / "mislaid");
  test::run_ok(plane.keelson({"restore", backup, "--replace"}));
  plane.start();
  const Verdict verdict = look({program});
  EXPECT_FALSE(verdict.passed);
  EXPECT_THAT(
      verdict.evidence,
      testing::ElementsAre(testing::StartsWith(fmt::format("pid {} (sleep)", program.pid))));
}

TEST_F(Converged, an_object_that_is_stuck_is_named) {
  plane.apply(R"({"apiVersion": "v1", "kind": "ConfigMap",
                  "metadata": {"name": "stuck", "finalizers": ["example.com/nobody"]}})");
  EXPECT_TRUE(test::eventually([&] { return look({}).passed; }));
  ASSERT_TRUE(plane.client()->remove({resource::types::config_maps(), "default", "stuck"}));
  EXPECT_THAT(look({}).evidence,
              testing::Contains("ConfigMap default/stuck is still being deleted"));
}

}  // namespace
}  // namespace keelson::drill
