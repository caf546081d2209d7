// api/schema/path.h: where a walk stands in an object. Each step lives on the stack and points at
// its parent, so a path costs nothing until an error needs it as text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace keelson::schema {

// The parent and the name must outlive a step.
class Path {
 public:
  Path() = default;
  explicit Path(std::string_view start) : name_(start) {}

  [[nodiscard]] Path field(std::string_view name) const { return {this, Step::field, name, 0}; }
  [[nodiscard]] Path key(std::string_view name) const { return {this, Step::key, name, 0}; }
  [[nodiscard]] Path item(std::size_t index) const { return {this, Step::item, {}, index}; }

  // "spec.ports[0].labels[app]"; empty at the root.
  [[nodiscard]] std::string text() const;
  // For a Cause: the same, but `no_field` at the root.
  [[nodiscard]] std::string cause_field() const;

 private:
  enum class Step : std::uint8_t { field, key, item };
  Path(const Path* parent, Step step, std::string_view name, std::size_t index)
      : parent_(parent), step_(step), name_(name), index_(index) {}

  const Path* parent_ = nullptr;
  Step step_ = Step::field;
  std::string_view name_;
  std::size_t index_ = 0;
};

}  // namespace keelson::schema
