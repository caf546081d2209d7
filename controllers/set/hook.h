// controllers/set/hook.h: one call of a set's hook, and how it is made.
#pragma once
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "controllers/set/controller.h"
#include "controllers/set/kind.h"

namespace keelson::set {

// `remove` first asks the drain hook to confirm that nothing remains.
enum class Task { bootstrap, join, drain, undrain, remove };

[[nodiscard]] const char* name_of(Task task);

// A call's result counts only for an equal JobId, so never for a later state of the volume.
struct JobId {
  Task task = Task::join;
  int ordinal = 0;
  std::string data_id;
  int64_t serial = 0;
  std::string hooks;  // Their part of the spec.
  bool operator==(const JobId&) const = default;
};

struct Job {
  JobId id;
  Membership membership;
  Member beside;  // Where `hook` runs.
  std::optional<Hook> hook;
  std::optional<Drain> drain;
  // The replica may be out of the membership already, where its drain hook need not work.
  bool may_be_removed = false;
};

struct Outcome {
  std::string failure;                // Empty after a success. Fit to be shown.
  std::optional<uint64_t> remaining;  // If the drain hook said.
  bool is_turned_back = false;        // A removal did not begin, for want of a confirmation.

  [[nodiscard]] bool is_done() const { return failure.empty() && remaining.value_or(0) == 0; }
};

// Waits for the job to end. It ends as a failure soon after `stop` is requested, or this instance's
// term as the leader is over.
[[nodiscard]] Outcome run_job(const Job& job, const SetOptions& options,
                              const std::stop_token& stop);

// What a drain command printed: a whole number on its last line, and on no other.
[[nodiscard]] Result<uint64_t> parse_amount(std::string_view output);

}  // namespace keelson::set
