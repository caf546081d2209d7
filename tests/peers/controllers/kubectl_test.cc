// An embedder's kind and the deletion controllers, as stock kubectl sees them.
#include "controllers/plane/control_plane.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/peers.h"

namespace keelson::controllers {
namespace {

using testing::HasSubstr;

class KubectlTest : public testing::Test {
 protected:
  std::string kubectl(const std::vector<std::string>& words, std::string input = {}) const {
    test::Command command = test::kubectl(scratch / "admin.kubeconfig", words);
    command.input = std::move(input);
    return test::run_ok(command);
  }
  void apply_widget(const std::string& ns, const std::string& spec) const {
    kubectl({"apply", "-n", ns, "-f", "-"},
            "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: " + spec);
  }
  void make_family(const std::string& ns) const {
    apply_widget(ns, "{parts: 2}");
    kubectl({"wait", "-n", ns, "widget/w", "--for=jsonpath={.status.parts}=2", "--timeout=60s"});
  }
  [[nodiscard]] std::string parts() const { return kubectl({"get", "parts", "-A", "-o", "name"}); }

  test::ScratchDir scratch;
  std::unique_ptr<ControlPlane> plane =
      test::must(ControlPlane::open({.data_dir = scratch.path(),
                                     .listen = "127.0.0.1:0",
                                     .controllers = {scripted(part_keeper())}}));
};

TEST_F(KubectlTest, explains_a_struct_and_describes_why_its_controller_fails) {
  EXPECT_THAT(kubectl({"explain", "widget.status"}), HasSubstr("observedGeneration"));
  apply_widget("default", "{parts: 1, source: NO-COLOUR}");
  kubectl({"wait", "widget/w", "--for=condition=Reconciled=False", "--timeout=60s"});
  ASSERT_TRUE(test::eventually([&] { return !events_in(plane->client()).empty(); }));
  EXPECT_THAT(kubectl({"describe", "widget", "w"}),
              testing::ContainsRegex("Warning +StepFailed .*spec.colour"));
}

TEST_F(KubectlTest, deletes_in_the_foreground_and_orphans) {
  make_family("default");
  kubectl({"delete", "widget", "w", "--cascade=foreground", "--timeout=60s"});
  EXPECT_EQ(parts(), "");
  make_family("default");
  kubectl({"delete", "widget", "w", "--cascade=orphan", "--timeout=60s"});
  EXPECT_EQ(parts(), "part.example.com/w-0\npart.example.com/w-1\n");
}

TEST_F(KubectlTest, deletes_a_namespace_that_a_controller_keeps_filling) {
  kubectl({"create", "namespace", "team"});
  make_family("team");
  kubectl({"delete", "namespace", "team", "--timeout=60s"});
  EXPECT_EQ(parts(), "");
}

}  // namespace
}  // namespace keelson::controllers
