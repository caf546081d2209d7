// `keelson get`.
#include <absl/algorithm/container.h>

#include <iterator>
#include <list>
#include <thread>
#include <utility>

#include "api/client/remote_client.h"
#include "api/resource/wire.h"
#include "tools/client/listing.h"

namespace keelson::cli {
namespace {

using resource::Reply;

constexpr std::chrono::milliseconds reconnect_pause{250};

net::ClientRequest request_for(const Listing& listing, std::string target) {
  return {.target = std::move(target), .headers = {{"accept", listing.accept()}}};
}

// Returns the version that the list shows.
Reply<Revision> read_list(const Session& session, const GetFlags& flags, const Named& subject,
                          Listing& listing) {
  resource::ListOptions options{.limit = page_objects};
  Revision version;
  do {
    KEELSON_LET(
        page,
        session.connection->call(request_for(
            listing, client::list_target(subject.kind.type, flags.selection(subject), options))));
    version = resource::resource_version_of(page);
    options.continue_token = resource::text_of(resource::member(page, "metadata", "continue"));
    listing.add(std::move(page), "ADDED");
  } while (!options.continue_token.empty());
  return version;
}

Reply<> read_subject(const Session& session, const GetFlags& flags, const Named& subject,
                     Listing& listing) {
  if (subject.name.empty()) return read_list(session, flags, subject, listing).map([](Revision) {});
  return session.connection->call(request_for(listing, resource::wire::url_path(subject.ref())))
      .map([&](Json object) { listing.add(std::move(object)); });
}

bool shows_documents(const GetFlags& flags) {
  return flags.output == "json" || flags.output == "yaml";
}

Result<> print_now(const GetFlags& flags, Listing& listing) {
  print(listing.take_text());
  for (const Json& object : listing.take_objects()) {
    print((flags.output == "yaml" ? "---\n" : "") + to_document(object, flags.output));
  }
  return flush_output();
}

// Prints changes after `version`, and moves it on, until the stream ends. A batch is printed only
// once it is whole, so that resuming repeats and loses nothing.
Reply<> follow(const Session& session, const GetFlags& flags, const Named& subject,
               Listing& listing, Revision& version) {
  KEELSON_LET(
      stream,
      session.connection->stream(request_for(
          listing, client::watch_target(subject.kind.type, flags.selection(subject), version))));
  std::vector<resource::Event> batch;
  for (auto line = stream->read_line(); line && *line; line = stream->read_line()) {
    if (!(*line)->empty()) {
      KEELSON_LET(event, resource::wire::decode_event(
                             Json::parse(**line, nullptr, /*allow_exceptions=*/false)));
      batch.push_back(std::move(event));
      continue;
    }
    for (resource::Event& event : std::exchange(batch, {})) {
      version = std::max(version, event.version);
      if (event.type == resource::EventType::bookmark) continue;
      listing.add(std::move(event.object), resource::wire::name_of(event.type));
    }
    if (const Result<> printed = print_now(flags, listing); !printed) {
      return resource::refuse(resource::Reason::internal, printed.error().message);
    }
  }
  return {};
}

// Runs until it is interrupted, or refused. It outlasts restarts, and restores too.
Result<int> watch_subject(const Session& session, const GetFlags& flags, const Named& subject) {
  Listing listing(flags, subject.kind, /*name_kinds=*/false);
  Revision version;
  bool reachable = true;
  while (true) {
    const Reply<> ended = [&]() -> Reply<> {
      if (version) return follow(session, flags, subject, listing, version);
      return read_list(session, flags, subject, listing).map([&](Revision listed) {
        version = listed;
      });
    }();
    KEELSON_TRY(print_now(flags, listing));
    if (ended) {
      reachable = true;
    } else if (ended.error().reason == resource::Reason::expired) {
      note(
          "The server was restored, or no longer has this history. What follows is all that exists "
          "now.");
      version = {};
    } else if (ended.error().reason == resource::Reason::unavailable) {
      if (std::exchange(reachable, false)) note("Lost the server; trying again.");
    } else {
      return fail(ended.error());
    }
    std::this_thread::sleep_for(reconnect_pause);
  }
}

void print_documents(const GetFlags& flags, std::list<Listing>& listings, bool one_object) {
  Json items = Json::array();
  for (Listing& listing : listings) absl::c_move(listing.take_objects(), std::back_inserter(items));
  if (!one_object) {
    print(to_document({{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}},
                      flags.output));
  } else if (!items.empty()) {
    print(to_document(items[0], flags.output));
  }
}

// Returns whether there was anything to print.
bool print_tables(const GetFlags& flags, std::list<Listing>& listings) {
  bool any = false;
  for (Listing& listing : listings) {
    const std::string text = listing.take_text();
    if (text.empty()) continue;
    if (std::exchange(any, true) && flags.output != "name") print("\n");
    print(text);
  }
  return any;
}

}  // namespace

Result<int> run_get(const GetFlags& flags) {
  KEELSON_LET(session, Session::open(flags.target));
  KEELSON_LET(subjects, flags.subjects(session));
  const Named& first = subjects.front();
  if (flags.watch) {
    if (subjects.size() == 1) return watch_subject(session, flags, first);
    return fail(Code::invalid_argument, "-w follows one kind, or one object");
  }

  const bool several_kinds =
      absl::c_any_of(subjects, [&](const Named& one) { return one.kind != first.kind; });
  std::list<Listing> listings;
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    if (i == 0 || subjects[i].kind != subjects[i - 1].kind)
      listings.emplace_back(flags, subjects[i].kind, several_kinds);
    const Reply<> read = read_subject(session, flags, subjects[i], listings.back());
    if (!read && read.error().code != Code::not_found) return fail(read.error());
    if (!read && !flags.ignore_not_found) missing.push_back(read.error().message);
  }
  if (shows_documents(flags)) {
    print_documents(flags, listings, subjects.size() == 1 && !first.name.empty());
  } else if (!print_tables(flags, listings) && first.name.empty() && !flags.ignore_not_found) {
    const std::string ns = flags.selection(first).ns;
    note(ns.empty() ? "None found." : fmt::format("None found in the namespace {}.", ns));
  }
  for (const std::string& message : missing) note("keelson: " + message);
  return missing.empty() ? 0 : 1;
}

}  // namespace keelson::cli
