// A router's local names. Each Host becomes a file in the format of /etc/hosts.
#pragma once
#include "controllers/runtime/controller.h"
#include "store/files.h"

namespace appliance {
using keelson::Files, keelson::Path, keelson::Result;
namespace sdk = keelson::controllers;

struct Host {
  static sdk::Kind kind() { return {.group = "example.com", .name = "Host", .namespaced = false}; }
  struct Spec {
    std::string address;
    void fields(sdk::Fields& field) {
      field("address", address).required().with({{"format", "ipv4"}});
    }
  };
};

struct Edit {
  std::string uid;   // Names the file, so that one whose Host has gone is found as a stray.
  std::string line;  // Empty removes it.
};

struct Hosts : sdk::Controller<Host, std::string, Edit> {
  explicit Hosts(Path where) : Controller("hosts"), folder(std::move(where)) {}
  Result<> start() override { return Files().make_directories(folder); }
  Result<std::string> measure(const Subject& host, sdk::Context& /*context*/) override {
    const Path file = folder / host.metadata.uid;
    return Files().exists(file) ? Files().read(file) : "";
  }
  void plan(const Subject& host, const std::string& found, Plan& plan) const override {
    const std::string line = fmt::format("{} {}\n", host.spec.address, host.metadata.name);
    if (found != line) plan.act("Publish " + host.spec.address, {host.metadata.uid, line});
    plan.condition("Ready", found == line, "Compared");
  }
  Result<> actuate(const Edit& edit, sdk::Context& /*context*/) override {
    const Path file = folder / edit.uid;
    return edit.line.empty() ? Files().remove_all(file) : Files().replace(file, edit.line);
  }
  Result<std::vector<sdk::Tagged<Edit>>> survey(sdk::Context& /*context*/) override {
    KEELSON_LET(names, Files().list(folder));
    std::vector<sdk::Tagged<Edit>> files;
    files.reserve(names.size());
    for (const Path name : names) files.push_back({name.stem(), name, Edit{name, ""}});
    return files;
  }
  Path folder;
};
}  // namespace appliance
