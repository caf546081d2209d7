#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <span>
#include <tuple>

#include "store/backup/frames.h"
#include "store/backup/messages.h"
#include "store/backup/rewind.h"

namespace keelson {
namespace {

// Each part of a rewind commits this setting with its writes, and the last part removes it. It is
// what says that the plan file is still wanted.
const std::string rewind_mark_name = std::string(local_settings_prefix) + "rewind";

struct RewindMark {
  size_t parts_done = 0;
  Revision head;  // Just before the last of those parts.
};

using RewindPart = std::span<const RewindStep>;

enum PlanTag : uint32_t { plan_value_tag = 1, plan_put_tag, plan_erase_tag };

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
      messages::add_bytes(message, erases ? plan_erase_tag : plan_put_tag, step.key);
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
      if (field.tag == plan_put_tag) {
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

Result<> forget_rewind(Store& store) {
  if (!store.settings(rewind_mark_name).empty()) {
    KEELSON_TRY(store.change_settings({{rewind_mark_name, std::nullopt}}));
  }
  return store.options().files.remove_all(plan_path(store));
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
      // The server may have run for a long time since, and newer writes are not this rewind's to
      // undo.
      KEELSON_LET(now, store.get(step.key));
      if (!now || now->mod_revision <= mark.head) txn.success.push_back(write_of(step));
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
      // After these two, the part may yet turn out to be on disk, and the plan still wanted.
      const Code code = committed.error().code;
      if (code != Code::io && code != Code::disk_full) std::ignore = forget_rewind(store);
      return fail(code,
                  "the rewind stopped after {} of {} keys: {}. Rewind to {} again to finish it, or "
                  "to {} to undo it",
                  steps_done, plan.steps.size(), committed.error().message, plan.target,
                  rewound.before);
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
  if (!marks.empty()) {
    if (const auto finished = commit_rest(store, marks.begin()->second); !finished) {
      return fail(finished.error().code, "cannot finish the interrupted rewind in {}: {}",
                  plan_path(store).string(), finished.error().message);
    }
  }
  KEELSON_TRY(forget_rewind(store));
  return !marks.empty();
}

}  // namespace keelson
