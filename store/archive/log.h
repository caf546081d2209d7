// store/archive/log.h: the records in an archive's logs.
#pragma once
#include <span>

#include "store/archive/manifest.h"

namespace keelson::archive {

// One commit, or else the settings as they were seen after `revision`.
struct Record {
  Revision revision;
  Time time;
  std::vector<Event> events;
  LeaseTtls leases;  // Some of those that the events name.
  std::optional<Settings> settings;
};

// `events` are those of one revision.
void append_commit(std::string& log, std::span<const Event> events, const LeaseTtls& leases);
void append_settings(std::string& log, Revision revision, Time time, const Settings& settings);

// Visits the records of a segment in order, until the visitor returns false or an error.
[[nodiscard]] Result<> read_log(const Files& files, const Path& directory, const Segment& segment,
                                absl::FunctionRef<Result<bool>(Record&&)> visit);

}  // namespace keelson::archive
