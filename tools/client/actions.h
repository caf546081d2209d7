// tools/client/actions.h: the client commands, once their flags are read. Each returns its exit
// code.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tools/client/changes.h"
#include "tools/client/wait.h"

namespace keelson::cli {

struct PlanFlags : ChangeFlags {
  std::string out;     // Where to save the plan.
  std::string output;  // "json", "yaml", or empty for text.
};
inline constexpr int plan_has_changes = 2;
inline constexpr int plan_cannot_succeed = 3;
[[nodiscard]] Result<int> run_plan(const PlanFlags& flags);

struct ApplyFlags : ChangeFlags {
  std::string plan;  // A saved plan, in place of files.
  std::string output;
  bool wait = false;
  std::chrono::seconds timeout = default_wait;
};
[[nodiscard]] Result<int> run_apply(const ApplyFlags& flags);

// Which objects `get` and `delete` act on.
struct ChoiceFlags {
  client::Target target;
  std::vector<std::string> words;
  std::string labels;
  std::string fields;
  bool all_namespaces = false;
  bool ignore_not_found = false;

  [[nodiscard]] Result<Subjects> subjects(const Session& session) const;
  [[nodiscard]] resource::Selection selection(const Named& subject) const;
};

struct GetFlags : ChoiceFlags {
  std::string output;  // "json", "yaml", "name", "wide", or empty for a table.
  bool watch = false;
  bool no_headers = false;
  bool show_managed_fields = false;
};
[[nodiscard]] Result<int> run_get(const GetFlags& flags);

struct DeleteFlags : ChoiceFlags {
  Inputs inputs;
  bool all = false;
  std::string cascade = "background";
  std::string output;
  bool dry_run = false;
  bool wait = true;
  std::chrono::seconds timeout = default_wait;
};
[[nodiscard]] Result<int> run_delete(const DeleteFlags& flags);

struct StatusFlags {
  client::Target target;
  std::string output;
};
inline constexpr int status_needs_attention = 2;
[[nodiscard]] Result<int> run_status(const StatusFlags& flags);

struct TokenFlags {
  client::Target target;
  std::string name;
  std::string role = "view";
  std::string output;
};
[[nodiscard]] Result<int> run_token_create(const TokenFlags& flags);
[[nodiscard]] Result<int> run_token_list(const TokenFlags& flags);
[[nodiscard]] Result<int> run_token_revoke(const TokenFlags& flags);

}  // namespace keelson::cli
