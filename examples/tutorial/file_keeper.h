// examples/tutorial/file_keeper.h: keeps a folder as File objects say. docs/controllers.md shows
// it.
#pragma once
#include "controllers/runtime/controller.h"
#include "store/files.h"

namespace keelson::controllers {

struct File {
  static Kind kind() { return {.group = "example.com", .name = "File", .namespaced = false}; }
  struct Spec {
    std::string text;
    void fields(Fields& field) { field("text", text).required().doc("What the file holds."); }
  };
};

using Text = std::optional<std::string>;  // Empty: no file.

struct FileKeeper : Controller<File, Text, std::pair<Path, Text>> {
  explicit FileKeeper(Path where) : Controller("file-keeper"), folder(std::move(where)) {}
  void setup(Setup& setup) override {
    setup.finalizer = "example.com/file";
    setup.resync = std::chrono::seconds(10);
  }
  Result<Text> measure(const Resource<File>& file, Context& /*context*/) override {
    auto text = Files().read(folder / file.metadata.name);
    if (!text && text.error().code == Code::not_found) return Text();
    return text;
  }
  void plan(const Resource<File>& file, const Text& found, Plan& plan) const override {
    const Path path = folder / file.metadata.name;
    if (file.deleting() && !found) return plan.release();
    if (file.deleting()) {
      plan.act("Remove " + path.string(), {path, {}}).destructive();
    } else if (found != file.spec.text) {
      plan.act("Write " + path.string(), {path, file.spec.text});
    }
    plan.condition("Ready", found == file.spec.text, "Compared");
  }
  Result<> actuate(const std::pair<Path, Text>& change, Context& /*context*/) override {
    const auto& [path, text] = change;
    return text ? Files().replace(path, *text) : Files().remove_all(path);
  }
  Path folder;
};

}  // namespace keelson::controllers
