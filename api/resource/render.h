// api/resource/render.h: stored objects as the text of replies: whole, as metadata, or as tables.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/resource/kind.h"

namespace keelson::resource {

struct ListMeta {
  Revision version;
  std::string continue_token = {};
  std::optional<std::int64_t> remaining = {};
};

// Each function appends to `out`.
struct Renderer {
  const Kind& kind;
  Shape shape;
  WallTime now;

  // One object as a whole reply, or in a watch event. A row comes in a table of its own.
  [[nodiscard]] Reply<> single(std::string_view stored, Revision revision, std::string& out) const;
  void bookmark(Revision revision, bool ends_initial_events, std::string& out) const;

  // A list is a start, items with commas between them, and an end.
  void list_start(std::string& out) const;
  [[nodiscard]] Reply<> item(std::string_view stored, Revision revision, std::string& out) const;
  static void list_end(const ListMeta& meta, std::string& out);
};

}  // namespace keelson::resource
