// Stores the session's form key, and adds it to forms. Unlike cookies, local storage is per port.
{
  const given = location.hash.match(/^#form_key=([\w-]+)$/);
  if (given) {
    // Store a key only once for each login, so that another site's link can't replace it.
    if (document.currentScript.dataset.login !== localStorage.login) {
      localStorage.login = document.currentScript.dataset.login;
      localStorage.formKey = given[1];
    }
    history.replaceState(null, "", location.pathname + location.search);
  }

  document.addEventListener("formdata", ({ formData }) => {
    if (formData.has("form_key")) formData.set("form_key", localStorage.formKey ?? "");
  });
}
