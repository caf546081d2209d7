// tools/client/listing.h: prints the objects of one kind for `keelson get`, in any of its formats.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tools/client/actions.h"
#include "tools/client/output.h"

namespace keelson::cli {

// `flags` must outlive it.
class Listing {
 public:
  // With `name_kinds`, names are shown as KIND/NAME.
  Listing(const GetFlags& flags, resource::KindInfo kind, bool name_kinds);

  // The Accept header to send.
  [[nodiscard]] std::string_view accept() const;
  // Takes a reply: a table, a list or one object. A table shows `event` in a column of its own.
  void add(Json reply, std::string_view event = {});

  // What has been added since the last call, as a table or as names.
  [[nodiscard]] std::string take_text();
  // The same for JSON and YAML.
  [[nodiscard]] std::vector<Json> take_objects() { return std::exchange(objects_, {}); }

 private:
  void add_table(const Json& table, std::string_view event);
  void add_object(Json object);
  [[nodiscard]] Columns::Row row_start(std::string event, std::string ns) const;

  const GetFlags& flags_;
  resource::KindInfo kind_;
  bool name_kinds_;
  Json definitions_;  // Of the columns. In a watch, only the first table has them.
  bool header_due_;
  Columns columns_;
  std::vector<Columns::Row> rows_;
  std::vector<Json> objects_;
};

}  // namespace keelson::cli
