#include <absl/strings/match.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "api/recovery/moment.h"
#include "store/archive/source.h"
#include "tools/recovery/actions.h"
#include "tools/recovery/display.h"

namespace keelson::cli {
namespace {

using recovery::Line;

Result<Source> source_of(const RecoveryFlags& flags) {
  Source source{.path = flags.path, .salvage = flags.salvage, .has_hash = !flags.skip_hash_check};
  const auto& given = flags.at ? flags.at : flags.revision ? flags.revision : flags.time;
  if (!given) return source;
  KEELSON_LET(moment, recovery::parse_past_moment(*given));
  if (!flags.at && std::holds_alternative<Revision>(moment) != flags.revision.has_value()) {
    return fail(Code::invalid_argument,
                "--revision takes a number, and --time a time such as 2027-01-31T14:30:00Z");
  }
  source.at = moment;
  return source;
}

Result<> check_owner(const Path& data_dir) {
  const auto owner = other_owner(data_dir);
  if (!owner) return {};
  return fail(
      Code::permission_denied,
      "{0} belongs to user {1}; restore as that user, with `sudo -u '#{1}' keelson restore`",
      data_dir.string(), *owner);
}

// Damage in a store or an archive need not be the end.
Error with_advice(Error error, const Source& source) {
  const auto kind = kind_of(Files(), source.path);
  if (error.code == Code::corrupt && !source.salvage &&
      !absl::StrContains(error.message, "--salvage") &&
      (kind == SourceKind::store || kind == SourceKind::archive)) {
    error.message += "; `keelson restore --salvage` takes what can still be read";
  }
  return error;
}

std::string state_of(const ImageInfo& info) {
  const std::string time = info.time ? fmt::format(" ({})", format_time(*info.time)) : "";
  return fmt::format("revision {}{}", info.revision, time);
}

Line json_of(const ImageInfo& info) {
  Line json = {{"revision", info.revision.value}, {"leases", info.leases.size()}};
  if (info.time) json["time"] = format_time(*info.time);
  if (info.store_id != 0) json["store_id"] = fmt::format("{:x}", info.store_id);
  return json;
}

Line json_of(const RestoreReport& report) {
  Line json = {{"source", json_of(report.source)},
               {"revision", report.head.value},
               {"keys", report.keys},
               {"kept_users", report.kept_users},
               {"lost", Line::array()}};
  if (!report.replaced.empty()) json["replaced"] = report.replaced.string();
  if (report.unreadable) json["replaced_unreadable"] = report.unreadable->message;
  for (const Loss& loss : report.source.losses) {
    json["lost"].push_back(
        {{"first", loss.first.value}, {"last", loss.last.value}, {"cause", loss.cause}});
  }
  return json;
}

void print_report(const RestoreReport& report, const RecoveryFlags& flags) {
  fmt::print("Restored {} as of {} into {}. The store is now at revision {}.\n",
             counted(report.keys, "key"), state_of(report.source), flags.data_dir, report.head);
  for (const Loss& loss : report.source.losses) {
    if (loss.first) fmt::print("Lost revisions {} to {}: {}\n", loss.first, loss.last, loss.cause);
    if (!loss.first) fmt::print("Damaged: {}\n", loss.cause);
  }
  if (!report.source.losses.empty()) {
    fmt::print(
        "A key that those revisions changed may be missing, older, or back from deletion.\n");
  } else if (flags.salvage) {
    fmt::print("Nothing was lost.\n");
  }
  if (report.replaced.empty()) return;
  fmt::print("The store that it replaced is kept in {}.\n", report.replaced.string());
  if (report.kept_users) {
    fmt::print("Its users and roles stay in force; --users-from-backup would take the backup's.\n");
  }
  if (report.unreadable) {
    fmt::print(
        "It could not be read ({}), so any users and roles are the backup's. Restart "
        "kube-apiserver if it runs on this store.\n",
        report.unreadable->message);
  }
}

const char* name_of(SourceKind kind) {
  switch (kind) {
    case SourceKind::snapshot:
      return "snapshot";
    case SourceKind::archive:
      return "archive";
    case SourceKind::store:
      return "store";
    case SourceKind::etcd_directory:
      break;
  }
  return "etcd directory";
}

Line json_of(const Verified& verified) {
  Line json = json_of(verified.latest);
  json["kind"] = name_of(verified.kind);
  json["keys"] = verified.latest.keys;
  for (const Timeline& timeline : verified.timelines) {
    json["timelines"].push_back({{"first", timeline.first.value},
                                 {"last", timeline.last.value},
                                 {"first_time", format_time(timeline.first_time)},
                                 {"last_time", format_time(timeline.last_time)}});
  }
  return json;
}

}  // namespace

std::optional<uid_t> other_owner(const Path& data_dir) {
  struct stat info{};
  const bool found =
      stat(store_path(data_dir).c_str(), &info) == 0 || stat(data_dir.c_str(), &info) == 0;
  if (!found || geteuid() != 0 || info.st_uid == 0) return std::nullopt;
  return info.st_uid;
}

Result<> run_restore(const RecoveryFlags& flags) {
  KEELSON_LET(source, source_of(flags));
  KEELSON_TRY(check_owner(flags.data_dir));
  ProgressDisplay progress;
  const auto report = restore_from(source, {.directory = flags.data_dir,
                                            .replace = flags.replace,
                                            .users_from_backup = flags.users_from_backup,
                                            .progress = progress.callback()});
  progress.clear();
  if (!report) return fail(with_advice(report.error(), source));
  if (!flags.output.empty()) {
    print_document(json_of(*report), flags.output);
  } else {
    print_report(*report, flags);
  }
  return {};
}

Result<> run_verify(const RecoveryFlags& flags) {
  KEELSON_LET(source, source_of(flags));
  if (source.path.empty()) source.path = flags.data_dir;
  if (source.path.empty()) {
    return fail(Code::invalid_argument, "name the directory, snapshot or archive to verify");
  }
  ProgressDisplay progress;
  const auto verified = verify(source, Files(), progress.callback());
  progress.clear();
  if (!verified) return fail(with_advice(verified.error(), source));
  if (!flags.output.empty()) {
    print_document(json_of(*verified), flags.output);
    return {};
  }
  fmt::print("The {} {} is sound: {} at {}.\n", name_of(verified->kind), source.path.string(),
             counted(verified->latest.keys, "key"), state_of(verified->latest));
  for (const Timeline& timeline : verified->timelines) {
    fmt::print("It can restore revisions {} to {} ({} to {}).\n", timeline.first, timeline.last,
               format_time(timeline.first_time), format_time(timeline.last_time));
  }
  return {};
}

}  // namespace keelson::cli
