// Stock clients with the credentials that `keelson serve` hands out.
#include <gmock/gmock.h>

#include "tests/support/peers.h"
#include "tests/support/plane/plane.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

TEST(Credentials, kubectl_views_with_a_view_token_until_it_is_revoked) {
  const Plane plane;
  run_ok(plane.kubectl({"create", "secret", "generic", "s", "--from-literal=a=b"}));
  const auto viewer =
      write_file(plane.scratch() / "viewer",
                 run_ok(plane.keelson({"token", "create", "viewer", "-o", "kubeconfig"})));
  EXPECT_THAT(run(kubectl(viewer, {"get", "secret", "s"})).err, HasSubstr("Forbidden"));
  Child watch(kubectl(viewer, {"get", "namespaces", "-w"}));
  plane.apply("{apiVersion: v1, kind: Namespace, metadata: {name: seen}}");
  ASSERT_TRUE(watch.prints("seen")) << watch.err();

  run_ok(plane.keelson({"token", "revoke", "viewer"}));
  watch.wait();
  EXPECT_THAT(run(kubectl(viewer, {"get", "namespaces"})).err, HasSubstr("You must be logged in"));
}

TEST(Credentials, etcdctl_logs_in_with_a_tokens_name_and_secret) {
  const Plane plane;
  std::string viewer = "viewer:" + run_ok(plane.keelson({"token", "create", "viewer"}));
  viewer.pop_back();
  const std::string admin = "admin:" + plane.token();
  const auto etcdctl = [&](const std::string& user, std::vector<std::string> words) {
    words.insert(words.begin(),
                 {peer("etcdctl"), "--endpoints", plane.url(), "--cacert", plane.ca_file(),
                  "--user", user, "--dial-timeout=60s", "--command-timeout=60s"});
    const Finished finished = run({.words = words});
    return finished.code == 0 ? finished.out : finished.err;
  };
  EXPECT_EQ(etcdctl(admin, {"put", "a", "1"}), "OK\n");
  EXPECT_EQ(etcdctl(admin, {"lock", "job", "echo", "held"}), "held\n");
  EXPECT_EQ(etcdctl(viewer, {"get", "a"}), "a\n1\n");
  EXPECT_THAT(etcdctl(viewer, {"get", "--prefix", "/keelson/"}), HasSubstr("permission denied"));
  EXPECT_THAT(etcdctl(viewer, {"snapshot", "save", plane.scratch() / "snapshot"}),
              HasSubstr("permission denied"));
  EXPECT_THAT(etcdctl(admin, {"del", "--prefix", "/keelson/"}), HasSubstr("permission denied"));
  EXPECT_THAT(etcdctl("admin:wrong", {"get", "a"}), HasSubstr("authentication failed"));
  EXPECT_THAT(etcdctl("", {"get", "a"}), HasSubstr("no token"));
}

TEST(Credentials, a_plan_names_kubectl_as_the_cause_of_drift) {
  const Plane plane;
  const std::string manifest =
      "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: one}}";
  plane.apply(manifest);
  run_ok(plane.kubectl({"patch", "cm", "c", "-p", R"({"data": {"a": "two"}})"}));
  EXPECT_THAT(run(plane.keelson({"plan", "-f", "-"}, manifest)).out,
              HasSubstr("drift: set by kubectl-patch"));
}

}  // namespace
}  // namespace keelson::test
