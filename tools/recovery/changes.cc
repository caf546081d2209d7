// The two commands that list changes: history and rewind.
#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "api/recovery/answers.h"
#include "api/recovery/client.h"
#include "api/recovery/lines.h"
#include "api/recovery/moment.h"
#include "store/archive/source.h"
#include "tools/recovery/actions.h"
#include "tools/recovery/display.h"

namespace keelson::cli {
namespace {

using recovery::get_bytes;
using recovery::Line;
using recovery::LineSink;

constexpr auto hidden_value = "(hidden; see --show-secrets)";
constexpr auto key_hint =
    "Give the whole key, or use --prefix. An object's key is like "
    "/keelson/resources/core/configmaps/NAMESPACE/NAME.";
constexpr size_t context_bytes = 20;

Result<std::optional<Moment>> optional_moment(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  return recovery::parse_moment(*text);
}

std::string key_of(const Line& line) { return printable(get_bytes(line, "key").value_or("")); }

int64_t number_of(const Line& line, const char* name) { return line.value(name, int64_t{0}); }

// Passes the lines of an answer to `print`, or prints them as a document.
Result<> show_answer(const RecoveryFlags& flags, absl::FunctionRef<Result<>(const LineSink&)> ask,
                     absl::FunctionRef<void(const Line&)> print) {
  ProgressDisplay progress;
  AnswerDocument document(flags.output);
  KEELSON_TRY(ask([&](const Line& line) {
    if (line.value("type", "") == "progress") {
      progress.show(line.value("stage", ""), number_of(line, "done"), number_of(line, "total"));
      return Result<>();
    }
    progress.clear();
    flags.output.empty() ? print(line) : document.add(line);
    return Result<>();
  }));
  if (!flags.output.empty()) document.finish();
  return {};
}

Result<> ask_history(const RecoveryFlags& flags, const recovery::HistoryRequest& request,
                     const LineSink& sink) {
  if (!flags.archive.empty()) {
    const auto read = [&](const HistoryQuery& query, EventVisitor visit) {
      return read_archive_history(Files(), flags.archive, query, visit);
    };
    return recovery::answer_history(request, read, sink);
  }
  if (flags.data_dir.empty()) return fail(Code::invalid_argument, "give --data-dir or --archive");
  KEELSON_LET(served, is_served(flags.data_dir));
  if (served) {
    KEELSON_LET(client, recovery::Client::open(flags.data_dir));
    return client.history(request, sink);
  }
  KEELSON_LET(held, hold_store(Files(), flags.data_dir));
  const auto read = [&](const HistoryQuery& query, EventVisitor visit) {
    return read_history(*held.store, query, visit);
  };
  return recovery::answer_history(request, read, sink);
}

void print_history_line(const Line& line, bool of_one_key, size_t& rows) {
  constexpr auto columns = "{:<14}  {:<27}  {:<6}  {}{}{}\n";
  if (line.value("type", "") == "summary") {
    std::fflush(stdout);
    if (rows == 0) fmt::print(stderr, "The history that is kept has no such changes.\n");
    if (rows == 0 && of_one_key) fmt::print(stderr, "{}\n", key_hint);
    if (const int64_t omitted = number_of(line, "omitted"); omitted > 0) {
      fmt::print(stderr, "Left out {}; --limit 0 shows all.\n", counted(omitted, "earlier change"));
    }
    return;
  }
  if (rows++ == 0) fmt::print(columns, "REVISION", "TIME", "ACTION", "KEY", "  ", "VALUE");
  const std::string value =
      line.contains("hidden") ? hidden_value : excerpt(get_bytes(line, "value").value_or(""));
  fmt::print(columns, number_of(line, "revision"), line.value("time", ""), line.value("action", ""),
             key_of(line), value.empty() ? "" : "  ", value);
}

void print_difference(const Line& line) {
  fmt::print("{:<6}  {}\n", line.value("action", ""), key_of(line));
  if (line.contains("hidden")) return fmt::print("          {}\n", hidden_value);
  const auto before = get_bytes(line, "before");
  const auto after = get_bytes(line, "after");
  size_t same = 0;
  if (before && after) same = std::ranges::mismatch(*before, *after).in1 - before->begin();
  const size_t offset = same > 2 * context_bytes ? same - context_bytes : 0;
  if (before) fmt::print("        - {}\n", excerpt(*before, offset));
  if (after) fmt::print("        + {}\n", excerpt(*after, offset));
}

void print_plan(const Line& plan) {
  fmt::print(
      "From revision {} back to {}, read from the {}: {} to create, {} to update, {} to delete.\n",
      number_of(plan, "present"), number_of(plan, "target"), plan.value("source", ""),
      number_of(plan, "create"), number_of(plan, "update"), number_of(plan, "delete"));
  if (const int64_t left = number_of(plan, "left_alone"); left > 0) {
    fmt::print("Leaving alone {}: leased, holding leadership, or named by --keep.\n",
               counted(left, "changed key"));
  }
  if (const int64_t omitted = number_of(plan, "omitted"); omitted > 0) {
    fmt::print("Not listing the last {}; --limit 0 shows all.\n", counted(omitted, "key"));
  }
}

void print_rewind_line(const Line& line) {
  const std::string type = line.value("type", "");
  if (type == "plan") print_plan(line);
  if (type == "change") print_difference(line);
  if (type != "done") return;
  if (number_of(line, "undo") == number_of(line, "revision")) {
    return fmt::print("There was nothing to change.\n");
  }
  fmt::print("Rewound. The store is now at revision {}. To undo this, rewind --to {}.\n",
             number_of(line, "revision"), number_of(line, "undo"));
}

}  // namespace

Result<> run_history(const RecoveryFlags& flags) {
  KEELSON_LET(from, optional_moment(flags.from));
  KEELSON_LET(to, optional_moment(flags.to));
  const recovery::HistoryRequest request{
      .keys = flags.key ? KeyRange{*flags.key} : KeyRange::prefix(flags.prefix),
      .from = from,
      .to = to,
      .limit = static_cast<size_t>(flags.limit),
      .show_secrets = flags.show_secrets};
  size_t rows = 0;
  return show_answer(
      flags, [&](const LineSink& sink) { return ask_history(flags, request, sink); },
      [&](const Line& line) { print_history_line(line, flags.key.has_value(), rows); });
}

Result<> run_rewind(const RecoveryFlags& flags) {
  KEELSON_LET(to, recovery::parse_past_moment(flags.to.value_or("")));
  KEELSON_LET(served, is_served(flags.data_dir));
  if (!served) {
    return fail(Code::failed_precondition,
                "no server is running on {}; start it, or use `keelson restore`", flags.data_dir);
  }
  KEELSON_LET(client, recovery::Client::open(flags.data_dir));
  const recovery::RewindRequest request{.to = to,
                                        .prefix = flags.prefix,
                                        .keep = flags.keep,
                                        .dry_run = flags.dry_run,
                                        .limit = static_cast<size_t>(flags.limit),
                                        .show_secrets = flags.show_secrets};
  KEELSON_TRY(show_answer(
      flags, [&](const LineSink& sink) { return client.rewind(request, sink); },
      print_rewind_line));
  if (flags.dry_run && flags.output.empty())
    fmt::print("This was a dry run: nothing has changed.\n");
  return {};
}

}  // namespace keelson::cli
