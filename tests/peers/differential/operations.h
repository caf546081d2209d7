// tests/peers/differential/operations.h: draws requests on one object from a seed. Values come from
// small pools, so that managers meet on the same fields, and now and then one is wrong.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "tests/peers/differential/servers.h"

namespace keelson::test {

struct Subject {
  std::string api_version;
  std::string kind;
  std::string collection;

  [[nodiscard]] bool is_custom() const { return kind == "Thing"; }
};

// The kind Thing, with status, scale, rules and every sort of list and map.
[[nodiscard]] Json rich_definition(const std::string& group);

// Stands in a body for the object's present resourceVersion, which each server numbers its own way.
inline constexpr std::string_view present_version = "PRESENT";

class Operations {
 public:
  Operations(Subject subject, std::string name, std::uint64_t seed)
      : subject_(std::move(subject)), name_(std::move(name)), random_(seed) {}

  // `current` is the stored object, without what differs between the servers; or null.
  [[nodiscard]] Call next(const Json& current);
  [[nodiscard]] std::string path() const { return subject_.collection + '/' + name_; }

 private:
  bool chance(unsigned percent) { return random_() % 100 < percent; }
  Json pick(const Json& choices) { return choices.at(random_() % choices.size()); }
  Json some_of(const Json& choices);
  Json some_keys(const Json& values);
  void maybe_set(Json& object, const char* name, const Json& value, unsigned percent = 40);

  Json metadata();
  Json thing_spec();
  Json thing_status();
  Json object();
  [[nodiscard]] Json status_only(Json object, const Json& current) const;
  Json with_nulls(Json patch);
  std::string query();

  Call update(const Json& current);
  Call json_patch(const Json& current);
  Call strategic_patch();
  Call scale(const Json& current);

  Subject subject_;
  std::string name_;
  std::mt19937_64 random_;
};

}  // namespace keelson::test
