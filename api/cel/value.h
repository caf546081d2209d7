// api/cel/value.h: CEL's values, and the run that owns their memory and counts their cost.
//
// A value owns nothing. It points into the arguments, the program or the run's arena, and lists
// and maps from the arguments are read in place. An error is a value too, since `false && error`
// is false.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/numeric/int128.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "api/cel/program.h"

namespace re2 {
class RE2;
}

namespace keelson::cel {

struct Value;

// The items of a list; the keys and values of a map, in turn; what an optional holds, if anything.
struct Items {
  const Value* data = nullptr;
  std::size_t size = 0;
};

struct Value {
  Kind kind = Kind::null;
  const Type* type = nullptr;  // of a list, a map or an object that came from the arguments
  // Durations are nanoseconds, and quantities billionths. Kinds with no form of their own are text.
  std::variant<bool, std::int64_t, std::uint64_t, double, std::string_view, absl::Time,
               absl::int128, Items, const Json*, const re2::RE2*>
      data = false;

  [[nodiscard]] bool failed() const { return kind == Kind::error; }
  [[nodiscard]] bool is(bool wanted) const { return kind == Kind::boolean && truth() == wanted; }
  [[nodiscard]] bool truth() const { return std::get<bool>(data); }
  [[nodiscard]] std::int64_t integer() const { return std::get<std::int64_t>(data); }
  [[nodiscard]] std::uint64_t natural() const { return std::get<std::uint64_t>(data); }
  [[nodiscard]] double real() const { return std::get<double>(data); }
  [[nodiscard]] std::string_view text() const { return std::get<std::string_view>(data); }
  [[nodiscard]] absl::Time time() const { return std::get<absl::Time>(data); }
  // What an optional holds, or null.
  [[nodiscard]] const Value* held() const { return std::get<Items>(data).data; }
};

[[nodiscard]] inline Value boolean(bool truth) { return {Kind::boolean, nullptr, truth}; }
[[nodiscard]] inline Value integer(std::int64_t number) { return {Kind::int64, nullptr, number}; }
[[nodiscard]] inline Value natural(std::uint64_t number) { return {Kind::uint64, nullptr, number}; }
[[nodiscard]] inline Value real(double number) { return {Kind::real, nullptr, number}; }
[[nodiscard]] inline Value duration(std::int64_t nanoseconds) {
  return {Kind::duration, nullptr, nanoseconds};
}
// `text` must outlive the run. Run::keep() takes any other.
[[nodiscard]] inline Value borrowed(std::string_view text, Kind kind = Kind::string) {
  return {kind, nullptr, text};
}
[[nodiscard]] inline Value error(std::string_view constant) {
  return borrowed(constant, Kind::error);
}
[[nodiscard]] inline Value nothing() { return {Kind::optional, nullptr, Items{}}; }
[[nodiscard]] inline Value no_overload() { return error("no such overload"); }
[[nodiscard]] inline Value too_costly() {
  return error("operation cancelled: actual cost limit exceeded");
}
// An error if it is outside the years 1 to 9999.
[[nodiscard]] Value timestamp(absl::Time time);

class Run {
 public:
  explicit Run(std::int64_t allowance) : left_(allowance) {}

  // False once the allowance is spent, which fails the whole run.
  bool charge(std::size_t cost) {
    left_ -= static_cast<std::int64_t>(std::min(cost, static_cast<std::size_t>(max_cost) + 1));
    return !spent();
  }
  bool charge_text(std::size_t bytes) { return charge(bytes / 10); }
  [[nodiscard]] bool spent() const { return left_ < 0; }
  [[nodiscard]] std::int64_t left() const { return left_; }

  // Each of these copies into the arena, and charges for it.
  [[nodiscard]] Value keep(std::string_view text, Kind kind = Kind::string);
  [[nodiscard]] Value keep(std::span<const Value> items, Kind kind);
  [[nodiscard]] Value fail(std::string_view message) { return keep(message, Kind::error); }
  // An optional that holds `value`; but an error stays an error.
  [[nodiscard]] Value something(const Value& value);

 private:
  std::int64_t left_;
  alignas(Value) std::array<std::byte, 1024> first_block_;
  std::pmr::monotonic_buffer_resource arena_{first_block_.data(), first_block_.size()};
};

[[nodiscard]] Value from_json(Run& run, const Json& json, const Type& type);
[[nodiscard]] Json to_json(Run& run, const Value& value);

// Of a list or a map.
[[nodiscard]] std::size_t size_of(const Value& value);
[[nodiscard]] Value item_at(Run& run, const Value& list, std::size_t index);
// Visits a list's (index, item) or a map's (key, value) while `visit` returns true and the
// allowance lasts. Returns whether it came to the end.
bool each_entry(Run& run, const Value& value,
                absl::FunctionRef<bool(const Value&, const Value&)> visit);
// In a map or an object.
[[nodiscard]] std::optional<Value> look_up(Run& run, const Value& container, const Value& key);
[[nodiscard]] std::optional<Value> read_field(Run& run, const Value& object, const Field& field);

[[nodiscard]] bool equal(Run& run, const Value& a, const Value& b);
// Nothing for kinds that have no order between them.
[[nodiscard]] std::optional<std::partial_ordering> order(const Value& a, const Value& b);
[[nodiscard]] Value concatenate(Run& run, const Value& a, const Value& b);

}  // namespace keelson::cel
