// Keelson goes back in time under one kube-apiserver and controller manager that keep running.
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/past/site.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using Names = std::set<std::string>;

constexpr std::chrono::seconds cache_deadline{10};

class UnderKubernetes : public testing::Test {
 protected:
  void SetUp() override {
    kube.start_controller_manager();
    run_ok(kube.kubectl({"create", "namespace", "trial"}));
    expect_pods("first");
    add("kept");
  }

  std::string keelson(std::vector<std::string> words) {
    words.insert(words.begin(), keelson_binary());
    words.insert(words.end(), {"--data-dir", data});
    return run_ok({words, environment});
  }

  void kubectl_until_it_works(const std::vector<std::string>& words) {
    Finished last;
    EXPECT_TRUE(eventually([&] {
      last = run(kube.kubectl(words));
      return last.code == 0 || last.err.find("already exists") != std::string::npos;
    })) << last.err;
  }

  // Resource version 0 is served from the API server's watch cache.
  Names cached(const std::string& kind, const std::string& prefix = "") {
    const Finished list = run(kube.kubectl(
        {"get", "--raw", fmt::format("/api/v1/namespaces/trial/{}?resourceVersion=0", kind)}));
    Names names;
    if (list.code != 0) return names;
    const auto reply = nlohmann::json::parse(list.out);
    for (const auto& item : reply["items"]) {
      const std::string name = item["metadata"]["name"];
      if (name.starts_with(prefix) && name != "kube-root-ca.crt") names.insert(name);
    }
    return names;
  }

  void add(const std::string& name) {
    kubectl_until_it_works({"-n", "trial", "create", "configmap", name});
    EXPECT_TRUE(eventually([&] { return cached("configmaps").contains(name); })) << name;
  }

  void expect_pods(const std::string& name) {
    kubectl_until_it_works(
        {"-n", "trial", "create", "deployment", name, "--image=none", "--replicas=2"});
    EXPECT_TRUE(eventually([&] { return cached("pods", name + "-").size() == 2; })) << name;
  }

  // Loses an object that the cache has seen, and checks that the cluster recovers.
  void go_back(const std::string& name, const std::function<void()>& how) {
    SCOPED_TRACE(name);
    add("lost-before-" + name);
    how();
    const auto start = std::chrono::steady_clock::now();
    EXPECT_TRUE(eventually([&] { return cached("configmaps") == Names{"kept"}; }, cache_deadline))
        << testing::PrintToString(cached("configmaps"));
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    fmt::print("{}: the cache was right after {:.1f} s\n", name, took.count());
    add("new-after-" + name);
    expect_pods(name);
    ASSERT_TRUE(kube.child().running());
    ASSERT_TRUE(kube.controller_manager().running());
  }

  std::function<void()> while_stopped(std::function<void()> work) {
    return [this, work = std::move(work)] {
      store.stop();
      work();
      store.start(environment);
    };
  }

  void go_back_with_the_store_stopped(const std::string& era) {
    const auto restore = while_stopped([&] { keelson({"restore", backup, "--replace"}); });
    go_back("restore-" + era, restore);
    go_back(
        "again-" + era, while_stopped([&] {
          remove_all(data);  // So that nothing but the snapshot says how far revisions have come.
          keelson({"restore", backup});
        }));
    go_back("copy-" + era, while_stopped([&] { copy_over(copy, data); }));
  }

  ScratchDir scratch;
  Path data = scratch / "data";
  Path backup = scratch / "backup.db";
  Path copy = scratch / "copy";
  std::map<std::string, std::string> environment;
  EtcdServer store{{keelson_binary(), "etcd"}, data};
  KubeApiserver kube{store.url()};
};

TEST_F(UnderKubernetes, caches_and_controllers_follow_every_way_of_going_back) {
  const auto saved = nlohmann::json::parse(keelson({"backup", backup, "-o", "json"}));
  while_stopped([&] { copy_over(data, copy); })();
  go_back("rewind", [&] { keelson({"rewind", "--to", saved["revision"].dump()}); });
  go_back_with_the_store_stopped("today");

  // The dynamic loader expands $LIB to the directory of this machine's libraries.
  environment = {{"LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"},
                 {"FAKETIME", "@1970-01-02 00:00:00"},
                 {"FAKETIME_DONT_FAKE_MONOTONIC", "1"}};
  go_back_with_the_store_stopped("1970");
  const auto latest = nlohmann::json::parse(keelson({"history", "--limit", "1", "-o", "json"}));
  EXPECT_THAT(latest["changes"][0].value("time", ""), testing::StartsWith("1970-"));
}

}  // namespace
}  // namespace keelson::test
