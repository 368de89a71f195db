const query = (parameters) => new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));

export async function request(path, parameters, signal) {
  const response = await fetch(`api/${path}?${query(parameters)}`, { signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("rollstamp ui has stopped; start it again, and use the address that it prints");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

export const get = async (path, parameters = {}, signal) => (await request(path, parameters, signal)).json();

export const session = await get("session");
