// api/cel/program.h: compiles and runs expressions of the Common Expression Language, with
// Kubernetes' libraries, over JSON variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "api/cel/type.h"

namespace keelson::cel {

using Json = nlohmann::json;

inline constexpr std::size_t max_source_bytes = 100'000;
inline constexpr std::size_t max_nesting = 250;
// A unit of cost is one step, one item visited or built, or ten bytes of text. It bounds both the
// time and the memory of a run.
inline constexpr std::int64_t max_cost = 1'000'000;

struct Variable {
  std::string name;
  TypePtr type = plain(Kind::dyn);
};

// The cost that several runs may have between them. Each is also held to max_cost.
struct Budget {
  std::int64_t left = max_cost;
};

struct Failure {
  std::string message;  // "no such key: replicas"
  bool too_costly = false;
};

// The values of the variables, in the order of their declaration. A null pointer is
// `optional.none()` for a variable of optional type, and an error to read for any other.
using Arguments = std::span<const Json* const>;

// Immutable, cheap to copy, and callable from any thread.
class Program {
 public:
  // Parses and type-checks. The error quotes the line and points at the mistake.
  [[nodiscard]] static tl::expected<Program, std::string> compile(
      std::string_view source, const std::vector<Variable>& variables);

  [[nodiscard]] const Type& result_type() const;
  [[nodiscard]] bool reads(std::size_t variable) const;

  // Times and durations come back as strings, bytes as base64, an empty optional as null.
  [[nodiscard]] tl::expected<Json, Failure> evaluate(Arguments arguments, Budget& budget) const;
  // For conditions: a result that is not a bool is a failure.
  [[nodiscard]] tl::expected<bool, Failure> test(Arguments arguments, Budget& budget) const;

 private:
  struct Compiled;
  explicit Program(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace keelson::cel
