"""How flags join the owner's own launch, for a trial and for every pasted form alike."""
