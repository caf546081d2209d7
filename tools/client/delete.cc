// `keelson delete`.
#include <set>
#include <utility>

#include "tools/client/actions.h"
#include "tools/client/output.h"

namespace keelson::cli {
namespace {

// How often to choose again when an object goes away between the choice and the commit.
constexpr int max_delete_attempts = 10;

Result<Subjects> subjects_to_delete(const Session& session, const DeleteFlags& flags) {
  if (flags.inputs.paths.empty()) {
    KEELSON_LET(subjects, flags.subjects(session));
    const bool selects = flags.all || !flags.labels.empty() || !flags.fields.empty();
    if (subjects.front().name.empty() == selects) return subjects;
    return fail(Code::invalid_argument,
                "say which to delete: either names, or -l SELECTOR, or --all");
  }
  KEELSON_LET(manifests, read_manifests(session, flags.inputs,
                                        {.required_ns = flags.target.ns,
                                         .skip_unknown_kinds = flags.ignore_not_found}));
  // Namespaces and definitions go last.
  Subjects subjects;
  for (auto manifest = manifests.rbegin(); manifest != manifests.rend(); ++manifest) {
    subjects.push_back(manifest->object);
  }
  return subjects;
}

Result<std::vector<Awaited>> find_doomed(const Session& session, const DeleteFlags& flags,
                                         const Subjects& subjects) {
  std::vector<Awaited> doomed;
  std::set<std::string> seen;
  for (const Named& subject : subjects) {
    const auto add = [&](const Json& live) {
      const Named object = name_object(subject.kind, live);
      if (seen.insert(object.identity()).second) {
        doomed.push_back({object, std::string(resource::uid_of(live)), /*deleted=*/true});
      }
    };
    if (subject.name.empty()) {
      KEELSON_TRY(session.for_each(subject.kind.type, flags.selection(subject), add));
      continue;
    }
    KEELSON_LET(live, session.client->find(subject.ref()));
    if (live) {
      add(*live);
    } else if (!flags.ignore_not_found) {
      return fail(
          Code::not_found,
          "{} not found, so nothing was deleted. To skip what is missing, add --ignore-not-found",
          session.describe(subject));
    }
  }
  return doomed;
}

resource::Propagation propagation_of(const std::string& cascade) {
  if (cascade == "orphan") return resource::Propagation::orphan;
  return cascade == "foreground" ? resource::Propagation::foreground
                                 : resource::Propagation::background;
}

Result<std::vector<Awaited>> delete_all(const Session& session, const DeleteFlags& flags,
                                        const Subjects& subjects) {
  for (int attempt = 1;; ++attempt) {
    KEELSON_LET(doomed, find_doomed(session, flags, subjects));
    if (doomed.empty()) return doomed;
    if (doomed.size() > resource::max_commit_objects) {
      return fail(
          Code::too_large,
          "{} objects match, and one delete takes {}; narrow it down, or delete their namespace",
          doomed.size(), resource::max_commit_objects);
    }
    resource::Commit commit{.dry_run = flags.dry_run};
    for (const Awaited& one : doomed) {
      commit.writes.push_back(
          resource::Write::remove(one.object.ref(), propagation_of(flags.cascade)));
      commit.writes.back().if_uid = one.uid;
    }
    const auto written = session.client->commit(std::move(commit));
    if (written) return doomed;
    const Code code = written.error().code;
    if ((code != Code::not_found && code != Code::conflict) || attempt == max_delete_attempts) {
      return fail(written.error());
    }
  }
}

void print_deleted(const Session& session, const DeleteFlags& flags,
                   const std::vector<Awaited>& deleted) {
  Json objects = Json::array();
  for (const Awaited& one : deleted) {
    if (flags.output.empty()) {
      print(fmt::format("{} {}\n", session.describe(one.object),
                        flags.dry_run ? "would be deleted" : "deleted"));
    } else {
      objects.push_back(one.object.to_json());
    }
  }
  if (flags.output.empty()) return;
  print(to_document({{"deleted", std::move(objects)}, {"dryRun", flags.dry_run}}, flags.output));
}

}  // namespace

Result<int> run_delete(const DeleteFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(subjects, subjects_to_delete(session, flags));
  KEELSON_LET(deleted, delete_all(session, flags, subjects));
  if (deleted.empty() && !flags.ignore_not_found) note("Nothing to delete.");
  print_deleted(session, flags, deleted);
  KEELSON_TRY(flush_output());
  if (flags.wait && !flags.dry_run) KEELSON_TRY(wait_for(session, deleted, flags.timeout));
  return 0;
}

}  // namespace keelson::cli
