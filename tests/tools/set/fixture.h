// tests/tools/set/fixture.h: a real `keelson serve`, and ways to watch one ProcessSet on it.
#pragma once
#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "controllers/runtime/typed_client.h"
#include "controllers/set/replica.h"
#include "tests/support/check.h"
#include "tests/support/plane/plane.h"
#include "tests/support/process/pids.h"

namespace keelson::set {

using controllers::Json;
using test::eventually;
using test::must;
using testing::ElementsAre;
using testing::HasSubstr;

class ServedSet : public testing::Test {
 protected:
  explicit ServedSet(std::string set_name = "db") : name(std::move(set_name)) {}

  [[nodiscard]] controllers::TypedClient<ProcessSet> sets() const {
    return controllers::TypedClient<ProcessSet>(*client);
  }
  void scale(int replicas) const {
    must(sets().update(name, [&](SetObject& set) { set.spec.replicas = replicas; }));
  }
  SetObject await(const std::function<bool(const SetObject&)>& holds) const {
    SetObject last;
    const auto look = [&] { return holds(last = must(sets().get(name)).value()); };
    if (eventually(look, std::chrono::minutes(3))) return last;
    throw std::runtime_error("it stayed " + controllers::encode(last).content["status"].dump());
  }
  SetObject await_ready(int replicas) const {
    return await([&](const SetObject& set) {
      return set.is(ready_condition) && set.status.ready_replicas == replicas;
    });
  }
  // Waits for the condition to hold, and returns its message.
  std::string await_condition(const std::string& type) const {
    const SetObject set = await([&](const SetObject& now) { return now.is(type); });
    return controllers::find_condition(set.conditions, type)->message;
  }
  [[nodiscard]] ProcessObject replica(int ordinal) const {
    const controllers::TypedClient<process::Process> processes(*client);
    return must(processes.get(replica_name(name, ordinal))).value();
  }
  [[nodiscard]] std::filesystem::path volume_path(int ordinal) const {
    const controllers::TypedClient<volume::Volume> volumes(*client);
    return must(volumes.get(replica_name(name, ordinal))).value().status.path;
  }

  const std::string name;
  test::Plane plane;
  const test::ScratchDir& scratch = plane.scratch();
  const std::unique_ptr<resource::Client> client = plane.client();
};

}  // namespace keelson::set
