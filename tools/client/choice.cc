// Turns the words and selectors of `get` and `delete` into what to ask the server for.
#include "tools/client/actions.h"

namespace keelson::cli {

Result<Subjects> ChoiceFlags::subjects(const Session& session) const {
  KEELSON_LET(found, session.subjects(words));
  if (!found.front().name.empty() && (all_namespaces || !labels.empty() || !fields.empty())) {
    return fail(Code::invalid_argument, "give names, or selectors and -A, but not both");
  }
  return found;
}

resource::Selection ChoiceFlags::selection(const Named& subject) const {
  return {.ns = all_namespaces ? "" : subject.ns,
          .labels = labels,
          .fields = subject.name.empty() ? fields : "metadata.name=" + subject.name};
}

}  // namespace keelson::cli
