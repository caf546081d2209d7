#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

class EtcdTarget : public DrillCommand {
 protected:
  [[nodiscard]] Finished on_etcd(std::vector<std::string> words) const {
    words.insert(words.begin(), {"run", "--target", "etcd", "--etcd", peer("etcd")});
    return run(command(words));
  }
};

TEST_F(EtcdTarget, restore_passes_on_keelson_and_reports_the_stale_watcher_on_etcd) {
  EXPECT_THAT(run(command({"run", "restore"})), Passes());
  const Finished done = on_etcd({"restore"});
  EXPECT_THAT(done, FailsWith("FAIL  watches: stale watcher"));
  EXPECT_THAT(done, FailsWith("was given out twice"));
  // etcd keeps its own promises, and the checkers must not say otherwise.
  EXPECT_THAT(done, FailsWith("PASS  the store is as in the backup"));
  EXPECT_THAT(done, FailsWith("PASS  durability"));
}

TEST_F(EtcdTarget, etcd_passes_the_drills_in_which_time_does_not_go_back) {
  EXPECT_THAT(on_etcd({"power-loss", "--set", "cuts=3"}), Passes());
  EXPECT_THAT(on_etcd({"disk-full"}), Passes());
}

TEST_F(EtcdTarget, what_etcd_lacks_is_refused_before_anything_runs) {
  const Finished done = on_etcd({"rewind"});
  EXPECT_THAT(done, FailsWith("(of kind etcd) cannot rewind"));
  EXPECT_EQ(done.out, "");
  EXPECT_THAT(on_etcd({"crash-every-step"}), FailsWith("would prove nothing of etcd"));
}

}  // namespace
}  // namespace keelson::test
