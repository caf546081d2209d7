// api/yaml/builder.h: turns the events of either reader into documents, and enforces the limits.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/yaml/yaml.h"

namespace keelson::yaml {

[[nodiscard]] tl::unexpected<Error> fail_at(int line, std::string_view message);
[[nodiscard]] int line_at_end(std::string_view text);

// Within a mapping, keys and values alternate. After an error the builder must be dropped.
class Builder {
 public:
  // `container` is an empty object or array. An empty `anchor` is none.
  [[nodiscard]] Result<> open(Json container, int line, std::string anchor = {});
  [[nodiscard]] Result<> close();
  [[nodiscard]] Result<> scalar(Json value, int line, const std::string& anchor = {});
  [[nodiscard]] Result<> alias(const std::string& anchor, int line);
  // A `<<` without quotes: the merge key where a key is due, and a string elsewhere.
  [[nodiscard]] Result<> merge_mark(int line);

  [[nodiscard]] std::vector<Document> take_documents() { return std::move(documents_); }

 private:
  struct Node {
    Json value;
    Outline outline;
    std::size_t weight = 0;  // what a copy counts against max_alias_bytes
    std::size_t height = 0;
  };
  struct Key {
    std::string name;
    int line = 0;
    bool merges = false;
  };
  struct Frame {
    Node node;
    std::string anchor;
    std::optional<Key> key = {};  // of the value that comes next
  };

  [[nodiscard]] bool key_is_due() const;
  [[nodiscard]] Result<> charge(const Node& copied, int line);
  [[nodiscard]] Result<> place(Node node, const std::string& anchor);

  std::vector<Frame> open_;
  std::map<std::string, Node> anchors_;
  std::size_t copied_bytes_ = 0;
  std::vector<Document> documents_;
};

// Each reads every document of a UTF-8 text.
[[nodiscard]] Result<std::vector<Document>> read_yaml(std::string_view text);
[[nodiscard]] Result<std::vector<Document>> read_json(std::string_view text);

}  // namespace keelson::yaml
