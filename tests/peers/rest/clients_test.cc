// Stock kubectl, Helm and the Python client, with default flags, against `keelson serve`.
#include "tests/support/plane/plane.h"
#include "tests/support/resource/fixture.h"

namespace keelson::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

class Clients : public testing::Test {
 protected:
  std::string kubectl(const Words& words, std::string input = {}) const {
    return run_ok(plane.kubectl(words, std::move(input)));
  }
  // What a command that must fail says.
  std::string complaint(const Words& words, std::string input = {}) const {
    const Finished finished = run(plane.kubectl(words, std::move(input)));
    EXPECT_NE(finished.code, 0) << finished.out;
    return finished.out + finished.err;
  }
  std::string field(const std::string& object, const std::string& path) const {
    return kubectl({"get", object, "-o", "jsonpath={" + path + "}"});
  }
  void define_widgets() const { kubectl({"apply", "-f", "-"}, widget_definition().dump()); }

  static std::string widget(std::string_view spec) {
    return fmt::format(
        "apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: w}}\nspec: {}\n", spec);
  }

  std::string helm(Words words) const {
    words.insert(words.begin(), {peer("helm"), "--kubeconfig", plane.kubeconfig(), "-n", "shop"});
    return run_ok({words, {{"HOME", plane.scratch().path()}}});
  }

  Plane plane;
};

TEST_F(Clients, kubectl_applies_on_either_side) {
  define_widgets();
  const Words apply{"apply", "-f", "-"};
  EXPECT_THAT(kubectl(apply, widget("{color: blue, serial: 1}")), HasSubstr("w created"));
  EXPECT_THAT(kubectl(apply, widget("{color: blue, serial: 1}")), HasSubstr("w unchanged"));
  EXPECT_THAT(complaint({"diff", "-f", "-"}, widget("{color: green, serial: 1}")),
              ContainsRegex("-  color: blue\n\\+  color: green"));
  EXPECT_THAT(kubectl(apply, widget("{serial: 2}")), HasSubstr("w configured"));
  EXPECT_EQ(field("wd/w", ".spec"), R"({"color":"red","serial":2})");
  EXPECT_THAT(complaint(apply, widget("{serial: 2, colour: red}")),
              HasSubstr(R"(unknown field "spec.colour")"));
  EXPECT_THAT(complaint(apply, widget("{serial: 1}")),
              HasSubstr(R"(The Widget "w" is invalid: spec.serial)"));

  const Words server_side{"apply", "--server-side", "-f", "-"};
  EXPECT_THAT(kubectl(server_side, widget("{serial: 3, replicas: 1}")),
              HasSubstr("serverside-applied"));
  EXPECT_THAT(complaint({"apply", "--server-side", "--field-manager=other", "-f", "-"},
                        widget("{serial: 4}")),
              HasSubstr(R"(conflict with "kubectl": .spec.serial)"));
  kubectl(server_side, widget("{serial: 3}"));
  EXPECT_EQ(field("wd/w", ".spec"), R"({"color":"red","serial":3})");

  const auto maps = [](std::string_view finalizers, std::string_view data) {
    return fmt::format(
        "{{apiVersion: v1, kind: List, items: [{{apiVersion: v1, kind: ConfigMap, "
        "metadata: {{name: c, finalizers: {}}}, data: {}}}]}}",
        finalizers, data);
  };
  kubectl(apply, "---\n" + maps("[a.b/one, a.b/two]", "{a: b}"));
  kubectl(apply, "---\n" + maps("[a.b/two, a.b/three]", "{c: d}"));
  EXPECT_EQ(field("cm/c", ".metadata.finalizers}{.data"), R"(["a.b/two","a.b/three"]{"c":"d"})");
}

TEST_F(Clients, kubectl_creates_and_describes_the_core_kinds) {
  kubectl({"create", "namespace", "shop"});
  kubectl({"create", "configmap", "c", "--from-literal=size=large"});
  kubectl({"create", "secret", "generic", "s", "--from-literal=word=sesame"});
  kubectl({"create", "-f", "-"},
          R"({"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "e"},
      "type": "Normal", "reason": "Noted", "message": "It is large",
      "involvedObject": {"kind": "ConfigMap", "namespace": "default", "name": "c", "uid": ")" +
              field("cm/c", ".metadata.uid") + "\"}}");
  EXPECT_EQ(field("secret/s", ".data.word"), "c2VzYW1l");
  EXPECT_THAT(kubectl({"get", "ns,cm,secrets,ev"}),
              ContainsRegex("namespace/shop +Active.*configmap/c +1.*secret/s +Opaque +1.*"
                            "Noted +configmap/c +It is large"));
  EXPECT_THAT(kubectl({"describe", "cm", "c"}),
              ContainsRegex("size:\n-+\nlarge.*Noted.*It is large"));
  EXPECT_THAT(kubectl({"describe", "ns", "shop"}), ContainsRegex("Status: +Active"));
  EXPECT_THAT(kubectl({"describe", "secret", "s"}), HasSubstr("6 bytes"));
  kubectl({"patch", "cm", "c", "-p", R"({"data":{"size":"small"}})"});
  EXPECT_EQ(field("cm/c", ".data.size"), "small");
  EXPECT_THAT(kubectl({"auth", "can-i", "get", "secrets"}), HasSubstr("yes"));
  EXPECT_THAT(kubectl({"auth", "can-i", "--list"}), HasSubstr("*.*"));
  EXPECT_THAT(kubectl({"auth", "whoami"}), HasSubstr("keelson:admin"));
  kubectl({"delete", "ns", "shop"});
  EXPECT_THAT(complaint({"get", "ns", "shop"}), HasSubstr("NotFound"));
}

TEST_F(Clients, kubectl_explains_and_changes_a_custom_kind) {
  define_widgets();
  kubectl({"wait", "--for=condition=Established", "crd/widgets.example.com"});
  EXPECT_THAT(kubectl({"api-resources"}),
              ContainsRegex("widgets +wd +example.com/v1 +true +Widget.*processes"));
  EXPECT_THAT(kubectl({"explain", "widget.spec.color"}), HasSubstr("Its paint."));
  EXPECT_THAT(kubectl({"explain", "configmap", "--recursive"}), HasSubstr("ownerReferences"));
  EXPECT_THAT(kubectl({"explain", "process.spec"}), HasSubstr("command"));

  kubectl({"create", "-f", "-"}, widget("{serial: 7}"));
  Command edit = plane.kubectl({"edit", "widget", "w"});
  edit.environment["KUBE_EDITOR"] = "sed -i s/red$/blue/";
  EXPECT_THAT(run_ok(edit), HasSubstr("edited"));
  kubectl({"label", "widget", "w", "size=big"});
  kubectl({"scale", "widget/w", "--replicas=2"});
  kubectl({"scale", "widget/w", "--current-replicas=2", "--replicas=3"});
  kubectl({"patch", "widget", "w", "--type=json", "-p",
           R"([{"op":"replace","path":"/spec/serial","value":8}])"});
  EXPECT_EQ(field("wd/w", ".spec"), R"({"color":"blue","replicas":3,"serial":8})");
  EXPECT_THAT(kubectl({"get", "toys", "-l", "size=big", "-o", "wide", "--sort-by=.spec.serial"}),
              ContainsRegex("NAME +COLOR +READY +SERIAL +AGE\nw +blue +8"));
  EXPECT_THAT(kubectl({"describe", "widget", "w"}), ContainsRegex("Color: +blue"));
}

TEST_F(Clients, kubectl_follows_waits_and_deletes) {
  define_widgets();
  kubectl({"create", "-f", "-"}, widget("{}"));
  Child follower(plane.kubectl({"get", "widgets", "-w"}));
  Child waiter(plane.kubectl({"wait", "--for=condition=Ready", "widget/w", "--timeout=100s"}));
  ASSERT_TRUE(follower.prints("red"));
  kubectl({"patch", "widget", "w", "--subresource=status", "--type=merge", "-p",
           R"({"status":{"conditions":[{"type":"Ready","status":"True"}]}})"});
  EXPECT_TRUE(follower.prints("True"));
  EXPECT_EQ(waiter.wait(), 0) << waiter.err();

  EXPECT_THAT(kubectl({"delete", "widget", "w", "--dry-run=server"}), HasSubstr("dry run"));
  kubectl(
      {"patch", "widget", "w", "--type=merge", "-p", R"({"metadata":{"finalizers":["a.b/c"]}})"});
  Child deleter(plane.kubectl({"delete", "widget", "w"}));
  ASSERT_TRUE(deleter.prints("deleted"));
  EXPECT_NE(field("wd/w", ".metadata.deletionTimestamp"), "");
  EXPECT_TRUE(deleter.running());
  kubectl({"patch", "widget", "w", "--type=merge", "-p", R"({"metadata":{"finalizers":null}})"});
  EXPECT_EQ(deleter.wait(), 0) << deleter.err();
  kubectl({"delete", "crd", "widgets.example.com"});
  EXPECT_THAT(kubectl({"api-resources"}), Not(HasSubstr("widgets")));
}

TEST_F(Clients, helm_installs_upgrades_rolls_back_and_uninstalls) {
  const std::filesystem::path chart = plane.scratch() / "chart";
  write_file(chart / "Chart.yaml",
             "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: '>=1.30.0'}");
  write_file(chart / "values.yaml", "{color: blue, key: first}");
  write_file(chart / "crds/widgets.yaml", widget_definition().dump());
  write_file(chart / "templates/widget.yaml", widget("{color: {{ .Values.color }} }"));
  write_file(
      chart / "templates/secret.yaml",
      "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  {{ .Values.key }}: a\n");
  write_file(chart / "templates/process.yaml",
             "apiVersion: keelson.dev/v1\nkind: Process\nmetadata: {name: p}\nspec: {command: "
             "[sleep, '600']}\n");
  const auto state = [&] {
    return kubectl({"get", "-n", "shop", "wd/w", "secret/s", "process/p", "--ignore-not-found",
                    "-o", "jsonpath={range .items[*]}{.spec.color}{.data}{.status.phase} {end}"});
  };

  helm({"install", "r", chart, "--create-namespace", "--wait"});
  EXPECT_EQ(state(), R"(blue {"first":"YQ=="} Running )");
  helm({"upgrade", "r", chart, "--set", "color=green,key=second", "--wait"});
  EXPECT_EQ(state(), R"(green {"second":"YQ=="} Running )");
  helm({"rollback", "r"});
  EXPECT_EQ(state(), R"(blue {"first":"YQ=="} Running )");
  EXPECT_THAT(helm({"history", "r"}), ContainsRegex("superseded.*superseded.*deployed"));
  helm({"uninstall", "r", "--wait"});
  EXPECT_EQ(kubectl({"get", "-n", "shop", "widgets,secrets,processes", "-o", "name"}), "");
}

TEST_F(Clients, python_watches) {
  Child python(
      {{"/usr/bin/python3", source_dir() / "tests/peers/rest/watch.py", plane.kubeconfig()}});
  ASSERT_TRUE(python.prints("MODIFIED")) << python.err();
  kubectl({"delete", "cm", "py"});
  EXPECT_EQ(python.wait(), 0) << python.err();
  EXPECT_EQ(python.out(), "v1.34.0+keelson\nwatching\nADDED py 1\nMODIFIED py 2\nDELETED py 2\n");
}

}  // namespace
}  // namespace keelson::test
