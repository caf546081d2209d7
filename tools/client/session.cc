#include "tools/client/session.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <set>
#include <utility>

#include "api/client/remote_client.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

using resource::KindInfo;
using Kinds = std::vector<KindInfo>;

bool answers_to(const KindInfo& kind, const std::string& word) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(word, absl::MaxSplits('.', 1));
  const auto& [name, group] = parts;
  const bool group_fits = group == kind.type.version + "." + kind.type.group ||
                          (kind.preferred && (group.empty() || group == kind.type.group));
  return group_fits && (name == kind.type.plural || name == kind.singular ||
                        name == absl::AsciiStrToLower(kind.kind) ||
                        absl::c_linear_search(kind.short_names, name));
}

bool is_built_in(const KindInfo& kind) {
  return kind.type.group.empty() || kind.type.group == "keelson.dev";
}

std::string names_of(const Kinds& kinds) {
  std::set<std::string> names;
  for (const KindInfo& kind : kinds) names.insert(kind.type.qualified_name());
  return absl::StrJoin(names, ", ");
}

Result<Kinds> kinds_named(const Kinds& all, const std::string& given) {
  const std::string word = absl::AsciiStrToLower(given);
  Kinds found;
  for (const KindInfo& kind : all) {
    if (answers_to(kind, word)) found.push_back(kind);
  }
  if (found.size() > 1) {
    if (const auto own = absl::c_find_if(found, is_built_in); own != found.end())
      return Kinds{*own};
    return fail(Code::invalid_argument, "\"{}\" names several kinds; write one of: {}", given,
                names_of(found));
  }
  if (!found.empty()) return found;
  for (const KindInfo& kind : all) {
    if (kind.preferred && absl::c_linear_search(kind.categories, word)) found.push_back(kind);
  }
  if (!found.empty()) return found;
  return fail(Code::not_found, "the server has no kind \"{}\"; it has {}", given, names_of(all));
}

// Each kind as it was typed, with a name or "".
Result<std::vector<std::pair<std::string, std::string>>> pair_up(
    const std::vector<std::string>& words) {
  const auto has_slash = [](const std::string& word) {
    return word.find('/') != std::string::npos;
  };
  const auto is_blank = [](const std::string& word) { return word.empty() || word.ends_with('/'); };
  if (words.empty() || absl::c_any_of(words, is_blank) ||
      absl::c_any_of(words, has_slash) != absl::c_all_of(words, has_slash)) {
    return fail(Code::invalid_argument, "name objects as KIND [NAME...], or as KIND/NAME...");
  }
  std::vector<std::pair<std::string, std::string>> pairs;
  if (has_slash(words[0])) {
    for (const std::string& word : words)
      pairs.push_back(absl::StrSplit(word, absl::MaxSplits('/', 1)));
    return pairs;
  }
  for (const auto kind : absl::StrSplit(words[0], ',')) {
    if (words.size() == 1) pairs.emplace_back(kind, "");
    for (std::size_t i = 1; i < words.size(); ++i) pairs.emplace_back(kind, words[i]);
  }
  return pairs;
}

}  // namespace

std::string Named::identity() const {
  return fmt::format("{}/{}/{}", kind.type.qualified_name(), ns, name);
}

std::string Named::label() const {
  return fmt::format("{}{}{}/{}", absl::AsciiStrToLower(kind.kind),
                     kind.type.group.empty() ? "" : ".", kind.type.group, escaped(name));
}

Json Named::to_json() const {
  return {{"apiVersion", kind.type.api_version()},
          {"kind", kind.kind},
          {"namespace", ns},
          {"name", name}};
}

Named name_object(const KindInfo& kind, const Json& object) {
  return {kind, std::string(resource::namespace_of(object)),
          std::string(resource::name_of(object))};
}

Result<Session> Session::open(const client::Target& target) {
  KEELSON_LET(connection, client::Connection::open(target));
  std::unique_ptr<resource::Client> client = client::make_client(connection);
  KEELSON_LET(kinds, client->discover());
  return Session{std::move(connection), std::move(client), std::move(kinds)};
}

Result<Subjects> Session::subjects(const std::vector<std::string>& words) const {
  KEELSON_LET(pairs, pair_up(words));
  Subjects subjects;
  for (const auto& [word, name] : pairs) {
    KEELSON_LET(found, kinds_named(kinds, word));
    for (const KindInfo& kind : found) {
      subjects.push_back({kind, kind.namespaced ? connection->ns() : "", name});
    }
  }
  return subjects;
}

Result<> Session::for_each(const resource::Type& type, const resource::Selection& selection,
                           const std::function<void(Json)>& visit) const {
  resource::ListOptions options{.limit = page_objects};
  do {
    KEELSON_LET(page, client->list(type, selection, options));
    for (Json& object : page.items) visit(std::move(object));
    options.continue_token = page.continue_token;
  } while (!options.continue_token.empty());
  return {};
}

std::string Session::describe(const Named& object) const {
  if (object.ns.empty() || object.ns == connection->ns()) return object.label();
  return fmt::format("{} (in {})", object.label(), escaped(object.ns));
}

}  // namespace keelson::cli
