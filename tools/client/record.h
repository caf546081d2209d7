// tools/client/record.h: what `keelson apply` notes on each object, in an annotation: where the
// object came from, for --prune, and what was applied, for `keelson plan`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/client/session.h"

namespace keelson::cli {

// The name under which `keelson apply` owns fields.
inline constexpr std::string_view apply_manager = "keelson-apply";
inline constexpr const char* record_annotation = "keelson.dev/last-applied";

struct Record {
  std::string file;  // Absolute; empty if it came from standard input.
  std::string set;   // From --set.
  // The command's namespace, if the file named none. The same file applied with another -n
  // declares other objects.
  std::string implied_ns;
  // A Secret's values, and those that are too long to keep, are only noted as present.
  Json config;
};

// Stores `record` in `config`, which is about to be applied to `object`.
void attach_record(const Named& object, Record record, Json& config);
// Nothing if there is none, or if it was copied from another object.
[[nodiscard]] std::optional<Record> read_record(const Named& object, const Json& live);

// Whether this part of Record::config stands for a value that was not kept.
[[nodiscard]] bool is_elided(const Json& value);

// An object without the record and without what the server keeps for itself.
[[nodiscard]] Json declared_part(const Named& object, Json whole);

}  // namespace keelson::cli
