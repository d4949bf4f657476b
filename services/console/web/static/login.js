// Keeps the key that a login's forms carry. Unlike a cookie, local storage is this port's alone.
{
  const given = location.hash.match(/^#form_key=([\w-]+)$/);
  if (given) {
    // Another site's link can't replace the key of a login that it didn't begin.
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
