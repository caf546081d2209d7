#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <span>
#include <tuple>

#include "store/backup/frames.h"
#include "store/backup/messages.h"
#include "store/backup/rewind.h"

namespace keelson {
namespace {

// Each part of a rewind commits this setting with its writes, and the last part removes it. A
// rewind is finished at the next start only if both this and the plan file are there.
const std::string rewind_mark_name = std::string(local_settings_prefix) + "rewind";

struct RewindMark {
  size_t parts_done = 0;
  Revision head;  // Just before the last of those parts.
};

using RewindPart = std::span<const RewindStep>;

enum PlanTag : uint32_t { plan_value_tag = 1, plan_update_tag, plan_erase_tag, plan_create_tag };

PlanTag key_tag_of(RewindStep::Action action) {
  if (action == RewindStep::Action::erase) return plan_erase_tag;
  return action == RewindStep::Action::create ? plan_create_tag : plan_update_tag;
}

Path plan_path(const Store& store) { return store_path(store.options().directory) / "rewind.plan"; }

std::vector<RewindPart> split_into_parts(RewindPart steps) {
  std::vector<RewindPart> parts;
  while (!steps.empty()) {
    size_t count = 0;
    for (size_t bytes = 0; count < std::min(steps.size(), rewind_part_steps); ++count) {
      bytes += steps[count].key.size() + steps[count].value.size();
      if (bytes > rewind_part_bytes && count > 0) break;
    }
    parts.push_back(steps.first(count));
    steps = steps.subspan(count);
  }
  return parts;
}

// One frame for each part, and an empty one to end the file.
Result<> save_plan(const Store& store, const std::vector<RewindPart>& parts) {
  const Files& files = store.options().files;
  KEELSON_LET(file, files.create(plan_path(store)));
  std::string message;
  std::string frame;
  for (const RewindPart part : parts) {
    for (const RewindStep& step : part) {
      const bool erases = step.action == RewindStep::Action::erase;
      if (!erases) messages::add_bytes(message, plan_value_tag, step.value);
      messages::add_bytes(message, key_tag_of(step.action), step.key);
    }
    append_frame(frame, message);
    KEELSON_TRY(file->append(frame));
    message.clear();
    frame.clear();
  }
  append_frame(frame, "");
  KEELSON_TRY(file->append(frame));
  KEELSON_TRY(file->sync());
  return files.sync_directory(plan_path(store).parent_path());
}

Result<std::vector<std::vector<RewindStep>>> load_plan(const Store& store) {
  KEELSON_LET(file, store.options().files.open(plan_path(store)));
  FrameReader frames(*file, file->size());
  std::vector<std::vector<RewindStep>> parts;
  while (true) {
    KEELSON_LET(message, frames.next());
    if (!message) return fail(Code::corrupt, "it is cut short");
    if (message->empty()) return parts;
    std::vector<RewindStep>& part = parts.emplace_back();
    std::string_view value;
    const bool whole = messages::for_each_field(*message, [&](const messages::Field& field) {
      if (field.tag == plan_value_tag) value = field.bytes;
      if (field.tag == plan_create_tag) {
        part.push_back({RewindStep::Action::create, std::string(field.bytes), std::string(value)});
      }
      if (field.tag == plan_update_tag) {
        part.push_back({RewindStep::Action::update, std::string(field.bytes), std::string(value)});
      }
      if (field.tag == plan_erase_tag) {
        part.push_back({RewindStep::Action::erase, std::string(field.bytes)});
      }
    });
    if (!whole) return fail(Code::corrupt, "it is malformed");
  }
}

Op write_of(const RewindStep& step) {
  if (step.action == RewindStep::Action::erase) return Erase{.keys = {step.key}};
  return Put{.key = step.key, .value = step.value};
}

Txn writes_of(RewindPart part) {
  Txn txn;
  txn.success.reserve(part.size());
  for (const RewindStep& step : part) txn.success.push_back(write_of(step));
  return txn;
}

Result<Revision> commit_part(Store& store, Txn txn, RewindMark mark, size_t parts) {
  std::optional<std::string> value;
  if (mark.parts_done < parts) value = fmt::format("{} {}", mark.parts_done, mark.head);
  KEELSON_LET(outcome, store.change_settings({{rewind_mark_name, value}}, std::move(txn)));
  return outcome.revision;
}

// The file goes first, because that works even while the store can commit nothing.
Result<> forget_rewind(Store& store) {
  const Files& files = store.options().files;
  if (files.exists(plan_path(store))) {
    KEELSON_TRY(files.remove_all(plan_path(store)));
    KEELSON_TRY(files.sync_directory(plan_path(store).parent_path()));
  }
  if (!store.settings(rewind_mark_name).empty()) {
    KEELSON_TRY(store.change_settings({{rewind_mark_name, std::nullopt}}));
  }
  return {};
}

// The server goes on after it reports a failure, so a later start must not take the rewind up
// again. Returns what to add to the report.
std::string abandon_rewind(Store& store) {
  if (forget_rewind(store) || !store.options().files.exists(plan_path(store))) return "";
  return fmt::format(" (remove {}, or the next start goes on with it)", plan_path(store).string());
}

Result<> commit_rest(Store& store, const std::string& saved_mark) {
  const std::pair<std::string, std::string> words = absl::StrSplit(saved_mark, ' ');
  RewindMark mark;
  if (!absl::SimpleAtoi(words.first, &mark.parts_done) ||
      !absl::SimpleAtoi(words.second, &mark.head.value)) {
    return fail(Code::corrupt, "its record of progress is malformed");
  }
  KEELSON_LET(parts, load_plan(store));
  while (mark.parts_done < parts.size()) {
    Txn txn;
    for (const RewindStep& step : parts[mark.parts_done++]) {
      // The server may have run for a long time since, and newer writes and deletions are not
      // this rewind's to undo.
      KEELSON_LET(now, store.get(step.key));
      const bool untouched =
          now ? now->mod_revision <= mark.head : step.action == RewindStep::Action::create;
      if (untouched) txn.success.push_back(write_of(step));
    }
    KEELSON_TRY(commit_part(store, std::move(txn), mark, parts.size()));
  }
  return {};
}

}  // namespace

Result<Rewound> apply_rewind(Store& store, const RewindPlan& plan, const Progress& progress) {
  KEELSON_TRY(forget_rewind(store));
  const std::vector<RewindPart> parts = split_into_parts(plan.steps);
  if (parts.size() > 1) {
    if (const auto saved = save_plan(store, parts); !saved) {
      std::ignore = forget_rewind(store);
      return fail(saved.error());
    }
  }
  Rewound rewound{plan.present->revision(), plan.present->revision()};
  size_t steps_done = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    const RewindMark mark{index + 1, store.head()};
    const auto committed = commit_part(store, writes_of(parts[index]), mark, parts.size());
    if (!committed) {
      return fail(
          committed.error().code,
          "the rewind stopped after {} of {} keys: {}{}. Rewind to {} again to finish it, or "
          "to {} to undo it",
          steps_done, plan.steps.size(), committed.error().message, abandon_rewind(store),
          plan.target, rewound.before);
    }
    if (index == 0) rewound.before = std::max(mark.head, committed->previous());
    rewound.after = *committed;
    steps_done += parts[index].size();
    if (progress) progress("rewinding", steps_done, plan.steps.size());
  }
  std::ignore = forget_rewind(store);  // A plan file that stays is removed at the next start.
  return rewound;
}

Result<bool> finish_rewind(Store& store) {
  const Settings marks = store.settings(rewind_mark_name);
  const bool interrupted = !marks.empty() && store.options().files.exists(plan_path(store));
  if (interrupted) {
    if (const auto finished = commit_rest(store, marks.begin()->second); !finished) {
      return fail(finished.error().code, "cannot finish the interrupted rewind in {}: {}{}",
                  plan_path(store).string(), finished.error().message, abandon_rewind(store));
    }
  }
  KEELSON_TRY(forget_rewind(store));
  return interrupted;
}

}  // namespace keelson
