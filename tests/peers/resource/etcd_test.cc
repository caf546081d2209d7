// Runs the resource tests, which are linked in, on three real etcd members.
#include "api/resource/keys.h"
#include "controllers/runtime/kind.h"
#include "tests/controllers/support/own_writes.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/resource/fixture.h"

namespace keelson::test {
namespace {

class OnThreeMembers final : public testing::Environment {
 public:
  void SetUp() override {
    // Two of the tests commit more than etcd takes by default.
    std::vector<std::string> flags = patient_etcd_flags();
    flags.insert(flags.end(), {"--max-txn-ops=1024", "--max-request-bytes=10485760"});
    cluster_.emplace(flags);
    ResourceTest::other_store() = [this] {
      auto kv = cluster_->connect(tests_++ % EtcdCluster::size,
                                  {.probe_timeout = std::chrono::seconds(10)});
      must(kv->commit({.success = {Erase{.keys = KeyRange::all()}}}));
      return kv;
    };
  }
  void TearDown() override { cluster_.reset(); }

 private:
  std::optional<EtcdCluster> cluster_;
  size_t tests_ = 0;
};

// GoogleTest owns it.
const testing::Environment* const on_three_members =
    testing::AddGlobalTestEnvironment(new OnThreeMembers);

using OnEtcd = ResourceTest;

TEST_F(OnEtcd, the_fixture_stands_on_the_cluster) { EXPECT_FALSE(kv->is_embedded()); }

TEST_F(OnEtcd, a_pass_never_reads_a_status_older_than_its_own_last_write) {
  open({.builtin_definitions = {controllers::definition_of<controllers::Widget>()}});
  controllers::expect_passes_to_see_their_own_writes(*client);
}

TEST(EtcdLimits, a_commit_past_them_is_refused_whole_and_the_flag_is_named) {
  const EtcdCluster cluster(patient_etcd_flags());
  const auto kv = cluster.connect();
  const auto registry = must(resource::Registry::open(*kv));
  const auto client = registry->client();
  const auto create = [&](int count, size_t bytes) {
    resource::Commit commit;
    for (int index = 0; index < count; ++index) {
      Json map = named(fmt::format("c{}", index));
      map["data"]["text"] = std::string(bytes, 'x');
      commit.writes.push_back(
          resource::Write::create(resource::types::config_maps(), std::move(map)));
    }
    return verdict(client->commit(std::move(commit)));
  };
  EXPECT_THAT(create(128, 1), refused(413, "--max-txn-ops"));
  // The second is too large even for gRPC, which words it differently.
  EXPECT_THAT(create(2, 900'000), refused(413, "--max-request-bytes"));
  EXPECT_THAT(create(4, 900'000), refused(413, "--max-request-bytes"));
  EXPECT_THAT(must(client->list(resource::types::config_maps())).items, testing::IsEmpty());
  EXPECT_EQ(create(127, 1), "ok");
}

}  // namespace
}  // namespace keelson::test
