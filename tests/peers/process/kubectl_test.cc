#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/check.h"
#include "tests/support/plane/plane.h"
#include "tests/support/process/pids.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

TEST(KubectlProcess, is_adopted_after_a_kill_replaced_when_it_dies_and_gone_when_deleted) {
  Plane plane;
  const auto kubectl = [&](const std::vector<std::string>& words, std::string input = {}) {
    return run_ok(plane.kubectl(words, std::move(input)));
  };
  const auto field = [&](const std::string& path) {
    return kubectl({"get", "process", "web", "-o", "jsonpath={" + path + "}"});
  };
  const auto pids = plane.scratch() / "pids";
  kubectl({"apply", "-f", "-"}, fmt::format(R"(
apiVersion: keelson.dev/v1
kind: Process
metadata:
  name: web
spec:
  command: [sh, -c, 'echo $$ >> "$0"; exec sleep 600', '{}']
)",
                                            pids.native()));
  kubectl({"wait", "--for=condition=Ready", "process/web", "--timeout=60s"});
  const shim::Identity first = await_pids(pids, 1).front();
  EXPECT_EQ(field(".status.pid"), std::to_string(first.pid));

  plane.stop(SIGKILL);
  plane.start();
  // Only the new server can observe a new generation, and this change needs no new run.
  kubectl({"patch", "process", "web", "--type=merge", "-p",
           R"({"spec": {"terminationGracePeriodSeconds": 20}})"});
  kubectl(
      {"wait", "--for=jsonpath={.status.observedGeneration}=2", "process/web", "--timeout=60s"});
  EXPECT_EQ(field(".status.pid"), std::to_string(first.pid));
  EXPECT_TRUE(shim::is_alive(first));
  EXPECT_EQ(lines_in(pids).size(), 1);

  Child watcher(plane.kubectl({"get", "processes", "-w"}));
  ASSERT_TRUE(watcher.prints("Running"));
  kill_and_wait(first);
  const shim::Identity second = await_pids(pids, 2).back();
  EXPECT_TRUE(watcher.prints(std::to_string(second.pid))) << watcher.out();
  EXPECT_EQ(field(".status.exitCode"), "137");

  kubectl({"delete", "process", "web"});
  EXPECT_FALSE(shim::is_alive(second));
  EXPECT_THAT(run(plane.kubectl({"get", "process", "web"})).err, HasSubstr("NotFound"));
  EXPECT_EQ(lines_in(pids).size(), 2);
}

}  // namespace
}  // namespace keelson::test
