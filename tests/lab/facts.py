"""What both sides of the lab must agree on."""

ADDRESS = "10.77.0.1"
AUTH_URL = f"http://{ADDRESS}:5000/v3"
TLS_AUTH_URL = f"https://{ADDRESS}:5443/v3"
REGION = "RegionOne"
PUBLIC_NETWORK = "10.77.1.0/24"
PUBLIC_GATEWAY = "10.77.1.1"

#: Each names a user and that user's project.
ADMIN, MEMBER = "admin", "demo"
#: Every password. Only root can reach the lab.
PASSWORD = "lab"

#: The os_distro of each public image.
IMAGES = {"debian-13": "debian", "debian-12": "debian", "flatcar-like": "flatcar"}
#: The Glance property that names which of those root directories an image boots.
ROOT_PROPERTY = "lab_root"


def credentials(user: str, auth_url: str = AUTH_URL) -> dict[str, str]:
    return {
        "auth_url": auth_url,
        "username": user,
        "password": PASSWORD,
        "project_name": user,
        "user_domain_name": "Default",
        "project_domain_name": "Default",
    }
