#include "tools/client/listing.h"

#include <absl/strings/ascii.h>

namespace keelson::cli {
namespace {

bool shows_table(const GetFlags& flags) { return flags.output.empty() || flags.output == "wide"; }

std::string cell_text(const Json& cell) {
  if (cell.is_null()) return "<none>";
  return cell.is_string() ? cell.get<std::string>() : cell.dump();
}

}  // namespace

Listing::Listing(const GetFlags& flags, resource::KindInfo kind, bool name_kinds)
    : flags_(flags),
      kind_(std::move(kind)),
      name_kinds_(name_kinds),
      header_due_(!flags.no_headers) {}

std::string_view Listing::accept() const {
  return shows_table(flags_) ? "application/json;as=Table;v=v1;g=meta.k8s.io" : "application/json";
}

void Listing::add(Json reply, std::string_view event) {
  if (shows_table(flags_)) return add_table(reply, event);
  if (!resource::name_of(reply).empty()) return add_object(std::move(reply));
  for (Json& item : reply["items"]) add_object(std::move(item));
}

void Listing::add_object(Json object) {
  if (flags_.output == "name") {
    rows_.push_back({name_object(kind_, object).label()});
    return;
  }
  if (!flags_.show_managed_fields) object["metadata"].erase("managedFields");
  objects_.push_back(std::move(object));
}

Columns::Row Listing::row_start(std::string event, std::string ns) const {
  Columns::Row row;
  if (flags_.watch) row.push_back(std::move(event));
  if (flags_.all_namespaces && kind_.namespaced) row.push_back(std::move(ns));
  return row;
}

void Listing::add_table(const Json& table, std::string_view event) {
  using resource::member;
  if (!member(table, "columnDefinitions").empty()) definitions_ = table["columnDefinitions"];
  for (const Json& entry : member(table, "rows")) {
    const Named object = name_object(kind_, member(entry, "object"));
    const Json& cells = member(entry, "cells");
    Columns::Row header = row_start("EVENT", "NAMESPACE");
    Columns::Row row = row_start(std::string(event), object.ns);
    for (std::size_t i = 0; i < cells.size() && i < definitions_.size(); ++i) {
      const Json& column = definitions_[i];
      if (member(column, "priority") > 0 && flags_.output != "wide") continue;
      header.push_back(absl::AsciiStrToUpper(cell_text(member(column, "name"))));
      row.push_back(name_kinds_ && member(column, "format") == "name" ? object.label()
                                                                      : cell_text(cells[i]));
    }
    if (std::exchange(header_due_, false)) rows_.push_back(std::move(header));
    rows_.push_back(std::move(row));
  }
}

std::string Listing::take_text() { return columns_.format(std::exchange(rows_, {})); }

}  // namespace keelson::cli
