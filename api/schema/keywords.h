// api/schema/keywords.h: reads the keywords of one schema node, and reports those of the wrong
// type.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/schema/node.h"

namespace keelson::schema {

// The source and the causes must outlive it.
class Keywords {
 public:
  Keywords(const Json& source, std::string field, Causes& causes)
      : source_(source), field_(std::move(field)), causes_(causes) {}

  // Null for a keyword that is absent, null, or (with a cause) not of this type.
  [[nodiscard]] const Json* find(std::string_view keyword, Type type = Type::any) const;
  [[nodiscard]] bool has(std::string_view keyword) const { return find(keyword) != nullptr; }
  [[nodiscard]] bool flag(std::string_view keyword) const;
  [[nodiscard]] std::string text(std::string_view keyword) const;
  [[nodiscard]] std::vector<std::string> texts(std::string_view keyword) const;
  [[nodiscard]] std::optional<std::size_t> count(std::string_view keyword) const;
  // The keyword's text if it is one of `choices`; otherwise empty.
  [[nodiscard]] std::string choice(std::string_view keyword,
                                   const std::vector<std::string>& choices) const;

  [[nodiscard]] const Json& source() const { return source_; }
  [[nodiscard]] const std::string& field() const { return field_; }
  [[nodiscard]] std::string field(std::string_view keyword) const;
  // The keywords of a schema or a rule at `place` ("items", "anyOf[0]") in this one.
  [[nodiscard]] Keywords below(const Json& source, std::string_view place) const;

  void report(Cause cause) const;
  [[nodiscard]] std::size_t reported() const { return causes_.size(); }

 private:
  const Json& source_;
  std::string field_;
  Causes& causes_;
};

}  // namespace keelson::schema
