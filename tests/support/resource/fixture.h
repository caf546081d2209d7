// tests/support/resource/fixture.h: a Registry on a real store, and a custom kind to try it with.
#pragma once
#include <gmock/gmock.h>

#include <atomic>
#include <string>
#include <vector>

#include "api/kv/kv.h"
#include "api/resource/registry.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"
#include "watch/hub.h"

namespace keelson::test {

using resource::Json;

template <typename T>
T must(resource::Reply<T> reply, std::source_location where = std::source_location::current()) {
  if (!reply) must(Result<>(fail(Error(reply.error()))), where);
  if constexpr (!std::is_void_v<T>) return std::move(*reply);
}

// "409 message", or "ok".
template <typename T>
std::string verdict(const resource::Reply<T>& reply) {
  return reply ? "ok" : fmt::format("{} {}", reply.error().http_code(), reply.error().message);
}

// Matches a verdict.
[[nodiscard]] testing::Matcher<std::string> refused(int code, const std::string& words = "");

[[nodiscard]] Json from_yaml(std::string_view text);

// Widget is namespaced, and has status and scale, a default, a transition rule and printer columns.
[[nodiscard]] const resource::Type& widgets();
[[nodiscard]] Json widget_definition();
// An object in the namespace `default`, with whatever else `rest` holds.
[[nodiscard]] Json named(std::string_view name, std::string_view rest = "{}");

class ResourceTest : public testing::Test {
 public:
  // Gives each test an empty store. A program that sets it runs its tests on that.
  static std::function<std::unique_ptr<Kv>()>& other_store();

 protected:
  enum class Needs { any_store, embedded_store };
  explicit ResourceTest(Needs needs = Needs::any_store);

  [[nodiscard]] Revision head() const { return must(kv->range({.keys = {"head"}})).revision; }

  // Also opens it again.
  void open(resource::RegistryOptions options = {});
  void close();
  // Closes the store, and calls `meanwhile` on its directory.
  void reopen(const std::function<void(const Path&)>& meanwhile);
  void define_widgets();

  ScratchDir scratch;
  std::shared_ptr<FakeClock> store_clock = std::make_shared<FakeClock>();
  std::atomic<std::int64_t> seconds_passed = 0;  // on the clock of the timestamps in objects
  std::unique_ptr<Store> store;                  // Null on another store.
  std::unique_ptr<WatchHub> hub;
  std::unique_ptr<Kv> kv;
  std::unique_ptr<resource::Registry> registry;
  std::unique_ptr<resource::Client> client;
};

}  // namespace keelson::test
