// tests/tools/drill/rehearse/scene.h: a real server with an archive, to rehearse and replay from.
#pragma once
#include "tests/support/past/site.h"
#include "tests/support/plane/plane.h"

namespace keelson::test {

class Recorded : public testing::Test {
 protected:
  using Json = nlohmann::json;

  // `keelson drill WORDS`, which must leave nothing in its temporary directory.
  Finished drill(std::vector<std::string> words, std::string input = {}) {
    words.insert(words.begin(), {keelson_binary(), "drill"});
    const ScratchDir temporary;
    Finished finished = run({words, {{"TMPDIR", temporary.path()}}, std::move(input)});
    EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
    return finished;
  }

  Json drill_json(std::vector<std::string> words, int code = 0) {
    words.insert(words.end(), {"-o", "json"});
    const Finished finished = drill(std::move(words));
    EXPECT_EQ(finished.code, code) << finished.err;
    return Json::parse(finished.out);
  }

  Revision put(const resource::Type& type, const std::string& kind, const std::string& name,
               Json object) {
    object.update({{"apiVersion", type.api_version()},
                   {"kind", kind},
                   {"metadata", {{"name", name}, {"namespace", "default"}}}},
                  true);
    const auto stored = plane.client()->apply(type, std::move(object), "test", true);
    if (!stored) throw std::runtime_error(stored.error().message);
    return resource::resource_version_of(*stored);
  }
  Revision put_mode(const std::string& name, const std::string& mode) {
    return put(resource::types::config_maps(), "ConfigMap", name, {{"data", {{"mode", mode}}}});
  }
  Revision put_process(const std::string& name, const std::vector<std::string>& command) {
    return put(processes, "Process", name, {{"spec", {{"command", command}}}});
  }

  Json process(const std::string& name) {
    return plane.client()->get({processes, "default", name}).value_or(Json::object());
  }
  int await_pid(const std::string& name) {
    int pid = 0;
    EXPECT_TRUE(eventually(
        [&] { return (pid = process(name).value("/status/pid"_json_pointer, 0)) != 0; }));
    return pid;
  }
  void remove_process(const std::string& name) {
    ASSERT_TRUE(plane.client()->remove({processes, "default", name}));
    ASSERT_TRUE(eventually([&] { return process(name).empty(); }));
  }
  void await_archived(Revision revision) {
    ASSERT_TRUE(eventually([&] {
      const auto image = open_archive(archive);
      return image && (*image)->info().revision >= revision;
    }));
  }
  static std::string text_of(Revision revision) { return std::to_string(revision.value); }

  const resource::Type processes{"keelson.dev", "v1", "processes"};
  ScratchDir scratch;
  Path archive = scratch / "archive";
  Path backup = scratch / "backup.db";
  // The name is not the host's, as when a backup is rehearsed on another machine.
  Plane plane{{"--archive", archive, "--node-name", "elsewhere"}};
};

}  // namespace keelson::test
