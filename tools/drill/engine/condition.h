// tools/drill/engine/condition.h: an expression in CEL over the facts of a running drill.
#pragma once
#include "tools/drill/engine/drill.h"

namespace keelson::drill {

struct Registry;

// Immutable and cheap to copy. Callable from any thread.
class Condition {
 public:
  Condition() = default;  // Stands in for one that did not compile.
  [[nodiscard]] static Result<Condition> compile(std::string source, std::string actor,
                                                 const Registry& registry);

  [[nodiscard]] const std::string& source() const;  // On one line.
  [[nodiscard]] const std::string& actor() const;
  [[nodiscard]] bool may_be_boolean() const;
  [[nodiscard]] bool reads(std::string_view fact) const;
  // `unavailable` if a fact cannot be read just now.
  [[nodiscard]] Result<Json> evaluate(Drill& drill) const;
  // The same. If it is false, the error shows what the expression saw.
  [[nodiscard]] Result<> check(Drill& drill) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace keelson::drill
